#pragma once

#include "kernels/cuda/ffn/operands.h"
#include "kernels/cuda/simt/simt.h"

// A lane holds its weights of one step in a Words4. Codes of 8 bits fill it. Codes of 4 bits take
// the first two words, and their inner scales the third. A *four* is four consecutive weights:
// fours 0 and 1 are of row g, and fours 2 and 3 of row g + 8.

namespace taper::gpu {

/// Loads the lane at `index`, which is a `Weights::codeIndex`.
template <bool kNibbles>
TAPER_DEVICE Words4 loadLane(const Weights& weights, std::size_t index) {
  if constexpr (kNibbles) {
    const LaneNibbles nibbles = weights.nibbles[index];
    return {nibbles[0], nibbles[1], weights.scales.empty() ? 0U : weights.scales[index / 2]};
  } else {
    return loadOnce(weights.codes[index]);
  }
}

/// Returns a four's codes, one to a byte.
template <bool kNibbles>
TAPER_DEVICE std::uint32_t codesOfFour(const Words4& lane, unsigned four) {
  return kNibbles ? lane[four / 2] >> four % 2 * 4 & 0x0F0F0F0F : lane[four];
}

/// Returns the BF16 by which a four of 4-bit weights is multiplied.
TAPER_DEVICE std::uint32_t scaleOfFour(const Weights& weights, const Words4& lane, unsigned four) {
  return weights.innerScale.bitsOf(lane[2] >> four / 2 * 8, laneIndex() % 2 * 2 + four % 2);
}

}  // namespace taper::gpu
