#pragma once

#include "kernels/cuda/simt/span.h"
#include "kernels/formats/rounding.h"

namespace taper::gpu {

/// A slab is a batch of consecutive values of a `ValueSource`, copied to the GPU.
struct Slab {
  Span<const std::byte> bytes;  ///< These are aligned to 16 bytes.
  std::size_t first = 0;        ///< The position of the first value in its tensor.
  std::size_t count = 0;
  unsigned size = sizeof(float);
  SourceType type = SourceType::Float32;
  Span<const float> table;

  /// Returns a code. `size` must be 1 or 2.
  TAPER_DEVICE std::uint32_t codeAt(std::size_t index) const {
    return size == 1 ? bytes.as<std::uint8_t>()[index] : bytes.as<std::uint16_t>()[index];
  }

  /// Returns a value. `Real` may be double only if the source is float64.
  template <class Real = float>
  TAPER_DEVICE Real valueAt(std::size_t index) const {
    if constexpr (std::is_same_v<Real, double>) {
      return bytes.as<double>()[index];
    } else if (size == sizeof(double)) {
      return narrowToFloat(bytes.as<double>()[index]);
    } else {
      return size == sizeof(float) ? bytes.as<float>()[index] : table[codeAt(index)];
    }
  }
};

}  // namespace taper::gpu
