#pragma once

#include <memory>

#include "kernels/formats/format.h"
#include "kernels/network/views.h"

namespace taper {

/// A stack of row-major matrices.
struct Extents {
  std::size_t rows = 1;
  std::size_t columns = 1;
  std::size_t matrices = 1;

  constexpr std::size_t allRows() const { return matrices * rows; }
  constexpr std::size_t count() const { return allRows() * columns; }

  bool operator==(const Extents&) const = default;
};

/// Sizes of the two kinds of plain values.
constexpr std::size_t kFloatSize = 4;
constexpr std::size_t kBf16Size = 2;

/// Elements in a device's memory. Copies share them, and the last one gives them back.
struct Array {
  std::shared_ptr<std::byte> memory;
  Extents extents;
  std::size_t elementSize = 0;

  explicit operator bool() const { return memory != nullptr; }
  std::size_t count() const { return memory ? extents.count() : 0; }
  std::size_t bytes() const { return count() * elementSize; }

  template <class Element>
  std::span<Element> as() const {
    return {reinterpret_cast<Element*>(memory.get()), bytes() / sizeof(Element)};
  }
  /// Some of the same elements, or all of them in another shape.
  Array part(std::size_t first, const Extents& shape) const {
    return {{memory, memory.get() + first * elementSize}, shape, elementSize};
  }
  std::span<float> floats() const { return as<float>(); }
  /// Float32 or BF16, by the elements' size.
  Values values() const {
    return elementSize == kFloatSize ? Values{.floats = floats()}
                                     : Values{.halves = as<std::uint16_t>()};
  }
};

/// The index of a matrix that a product sums over.
enum class Summed : std::uint8_t { Columns, Rows };

/// Tiles of so many lanes and terms, within each matrix.
TileGrid gridOf(const Extents& extents, Summed summed, std::size_t lanes, std::size_t terms);

/// One side of a product. Its *lanes* are its rows if the columns are summed, else its columns.
struct Operand {
  Array elements;
  /// Null for plain float32 or BF16. Else the elements are its codes, or past 16 bits its values.
  const Format* format = nullptr;
  std::span<const float> table;  ///< See `Compute::tableOf`.
  Array scales;                  ///< One float32 per tile; none if unscaled.
  TileGrid grid;
  Summed summed = Summed::Columns;

  std::size_t lanes() const {
    return summed == Summed::Columns ? elements.extents.rows : elements.extents.columns;
  }
  std::size_t depth() const {
    return summed == Summed::Columns ? elements.extents.columns : elements.extents.rows;
  }
  /// How many terms in a row share a scale.
  std::size_t blockLength() const {
    if (scales.count() <= 1) {
      return depth();
    }
    return summed == Summed::Columns ? grid.tileColumns : grid.tileRows;
  }

  bool isPlain(std::size_t size) const { return format == nullptr && elements.elementSize == size; }
  /// Whether BF16 multiply-adds take it exactly, from a table of 256 values at most.
  bool suitsBf16() const;

  OperandView view() const;
};

}  // namespace taper
