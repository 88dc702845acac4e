#pragma once

// Brings arrays that are stored in another order into row-major order, a box at a time, so that
// neither the memory nor the time per element grows with their size.

#include <functional>
#include <vector>

#include "datasets/io/byte_source.h"

namespace taper {

using Shape = std::vector<std::size_t>;

/// A rectangular part of an array.
struct Box {
  Shape start;
  Shape extent;
};

/// Assembles an array that has elements from boxes that are whole multiples of `unit`. `fill`
/// writes one box's elements in row-major order.
SharedBytes assembleFromBoxes(const Shape& shape, std::size_t elementSize, const Shape& unit,
                              const std::function<void(const Box&, std::span<std::byte>)>& fill,
                              const Job& job);

/// A column-major array as a row-major one.
ByteOpener fromFortranOrder(ByteOpener open, const Shape& shape, std::size_t elementSize);

}  // namespace taper
