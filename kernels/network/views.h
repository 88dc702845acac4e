#pragma once

// Network operations take these views of a device's memory. Only that device may dereference them.

#include <cstdint>
#include <span>

#include "kernels/base/float_bits.h"
#include "kernels/ffn/activation.h"
#include "kernels/formats/rounding.h"
#include "kernels/scaling/tile_grid.h"

namespace taper {

/// Float32 or BF16 values: at most one of the two is filled.
struct Values {
  std::span<float> floats;
  std::span<std::uint16_t> halves;

  constexpr std::size_t size() const { return floats.size() + halves.size(); }
  constexpr bool empty() const { return size() == 0; }

  Values part(IndexRange range) const {
    return {floats.empty() ? floats : floats.subspan(range.begin, range.size()),
            halves.empty() ? halves : halves.subspan(range.begin, range.size())};
  }
};

/// Values that are worked out as they are read, and so need never be stored: `values` themselves,
/// or act(values), or act(gate) · values.
struct Source {
  Values values;
  bool activated = false;
  Activation activation = Activation::Relu;
  Values gate;

  constexpr SourceType type() const {
    return activated || values.halves.empty() ? SourceType::Float32 : SourceType::Bfloat16;
  }
  Source part(IndexRange range) const {
    return {values.part(range), activated, activation, gate.part(range)};
  }
};

/// The elements of a product's operand, with their scales.
struct OperandView {
  /// Either `bytes` or `wide` holds the elements. Two-byte elements without a table are BF16.
  std::span<std::uint8_t> bytes;
  Values wide;
  std::span<const float> table;  ///< The value of each code.

  std::span<float> scales;  ///< One per tile of the grid; none if unscaled.
  TileGrid grid;

  constexpr float elementAt(std::size_t index) const {
    if (!bytes.empty()) {
      return table[bytes[index]];
    }
    if (wide.halves.empty()) {
      return wide.floats[index];
    }
    return table.empty() ? floatFromBf16(wide.halves[index]) : table[wide.halves[index]];
  }

  /// Stores `code` if the elements take one or two bytes, and otherwise `value`.
  constexpr void setElement(std::size_t index, float value, std::uint32_t code) const {
    if (!bytes.empty()) {
      bytes[index] = static_cast<std::uint8_t>(code & 0xFF);
    } else if (!wide.halves.empty()) {
      wide.halves[index] = static_cast<std::uint16_t>(code & 0xFFFF);
    } else {
      wide.floats[index] = value;
    }
  }

  constexpr std::size_t tileAt(std::size_t index) const {
    return scales.size() > 1 ? grid.tileAt(index) : 0;
  }
  constexpr float scaleAt(std::size_t index) const {
    return scales.empty() ? 1 : scales[tileAt(index)];
  }
};

/// Holds the statistics of a tensor that is quantized for a product. They accumulate across calls.
struct SiteStatistics {
  float amax = 0;
  float greatestFactor = 0;  ///< The reciprocal of the smallest scale.
  std::uint64_t encoded = 0;
  std::uint64_t underflow = 0;
  std::uint64_t overflow = 0;
  std::uint64_t nonfinite = 0;
};

}  // namespace taper
