#pragma once

// The dense counters that a device fills, and that are emptied into a sparse sketch.

#include <cstdint>
#include <span>

#include "kernels/statistics/sketch.h"

namespace taper {

/// Of the float32 values that share their top 16 bits. Two words, so that a value costs two
/// additions in one cache line.
struct BinMoments {
  static constexpr int kCountShift = 40;
  /// A count of 24 bits and a sum of 40 share one word, so counters are emptied after this many.
  static constexpr std::size_t kCapacity = (std::size_t{1} << 24) - 1;
  static constexpr std::size_t kBins = std::size_t{1} << 16;

  std::uint64_t countAndSum = 0;
  std::uint64_t squares = 0;

  static constexpr std::uint32_t binOf(float value) { return bitsOf(value) >> 16; }

  /// What one value adds.
  static constexpr BinMoments of(float value) {
    const std::uint64_t offset = bitsOf(value) & 0xFFFF;
    return {offset + (std::uint64_t{1} << kCountShift), offset * offset};
  }
};

/// Without its range, which the bins do not give exactly.
Sketch sketchOf(std::span<const BinMoments> bins);

/// From how often each code occurs. `table` has their values.
Sketch sketchOf(std::span<const std::uint32_t> counts, std::span<const float> table);

}  // namespace taper
