#pragma once

// What the loops of operand_product.h take. They work on *words*: one FP32, or the BF16s of two
// terms in a row. A *step* is one word of each lane.

#include <array>
#include <cstdint>

#include "kernels/network/views.h"

namespace taper {

/// The two bytes of each code's BF16.
struct HalfTable {
  std::array<std::uint8_t, 256> highs;
  std::array<std::uint8_t, 256> lows;
};

/// Some lanes of an operand, over terms that share their scales.
struct BlockSide {
  const OperandView* operand = nullptr;
  const HalfTable* halves = nullptr;
  std::size_t first = 0;   ///< The position of its corner.
  std::size_t stride = 0;  ///< From one row to the next.
  bool lanesAreRows = true;
  std::size_t lanes = 0;
  const float* factors = nullptr;  ///< By lane.
};

/// `sums[i][j] += (Σ first[i][t] · second[j][t]) · first.factors[i] · second.factors[j]`.
struct BlockProduct {
  BlockSide first;
  BlockSide second;
  std::size_t depth = 0;
  bool starts = false;  ///< Whether the sums count as zero before.
  /// Each row starts on a cache line, and has room for whole panels.
  float* sums = nullptr;
  std::size_t sumStride = 0;
};

/// One thread's buffers, which stay in its second-level cache. Lanes past a block's last hold what
/// earlier blocks left, and so do their sums.
struct alignas(64) BlockRoom {
  static constexpr std::size_t kLanes = 256;
  static constexpr std::size_t kSteps = 256;
  /// With room for a last tile that hangs over.
  static constexpr std::size_t kPaddedLanes = kLanes + 16;
  /// Not a power of two, which would put a tile's rows into one set of the cache.
  static constexpr std::size_t kSumStride = kPaddedLanes;

  std::array<float, kPaddedLanes * kSteps> firstWords;
  std::array<float, kLanes * kSteps> secondWords;
  std::array<float, kLanes * kSumStride> sums;  ///< Where the result cannot take them itself.
  std::array<float, kPaddedLanes> firstFactors;
  std::array<float, kPaddedLanes> secondFactors;
};

}  // namespace taper
