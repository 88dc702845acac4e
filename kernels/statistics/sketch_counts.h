#pragma once

// A device fills these dense counters, which are then flushed into a sparse sketch.

#include <cstdint>
#include <span>

#include "kernels/statistics/sketch.h"

namespace taper {

/// Holds the count, sum and sum of squares of the float32 values that share their top 16 bits. It
/// takes two words, so that a value costs two additions in one cache line.
struct BinMoments {
  static constexpr int kCountShift = 40;
  /// A 24-bit count and a 40-bit sum share a word, so bins must be flushed after this many values.
  static constexpr std::size_t kCapacity = (std::size_t{1} << 24) - 1;
  static constexpr std::size_t kBins = std::size_t{1} << 16;

  std::uint64_t countAndSum = 0;
  std::uint64_t squares = 0;

  static constexpr std::uint32_t binOf(float value) { return bitsOf(value) >> 16; }

  /// Returns the moments of a single value.
  static constexpr BinMoments of(float value) {
    const std::uint64_t offset = bitsOf(value) & 0xFFFF;
    return {offset + (std::uint64_t{1} << kCountShift), offset * offset};
  }
};

/// Builds a sketch from the bins. Its range stays empty, since the bins do not give it exactly.
Sketch sketchOf(std::span<const BinMoments> bins);

/// Builds a sketch from how often each code occurs. `table` holds the value of each code.
Sketch sketchOf(std::span<const std::uint32_t> counts, std::span<const float> table);

/// These two give the same sketches by sorting. For a few values, that is quicker than clearing and
/// searching the counters.
Sketch sketchBySorting(std::span<const float> values);
Sketch sketchBySorting(std::span<const std::uint16_t> codes, std::span<const float> table);

}  // namespace taper
