#pragma once

// These kernels multiply weights of 8 bits, or of 4 if `kNibbles`. None adds floats atomically, so
// they are deterministic.

#include <algorithm>

#include "kernels/cuda/ffn/rows.h"

namespace taper::gpu {

/// Returns the size of a `CodeTable`. `copies` is a power of two, and at most `kLanes`.
constexpr std::size_t codeTableBytes(unsigned copies) {
  return 256 * sizeof(std::uint32_t) * copies;
}

/// Computes one product for any number of tokens. A thread block multiplies `kTokens` of them by
/// `kRows` rows, and stages their operands in shared memory a chunk ahead. The grid's axes are the
/// tokens, the rows, and the parts into which the inputs are split (split-K).
template <class Operand, unsigned kTiles, bool kNibbles = false>
struct TiledProduct : KernelDefaults {
  static constexpr unsigned kResidentBlocks = kOnTensorCores<Operand> && kTiles <= 2 ? 2 : 1;
  static constexpr unsigned kTokens = kTiles * kTileTokens;
  static constexpr unsigned kRows = kThreads / kLanes * 2 * kTileRows;
  static constexpr std::size_t kStageBytes = std::size_t{kTiles} * kTileChunk * sizeof(Operand);

  WeightPairs pairs;
  Tokens<Operand> tokens;
  unsigned chunksPerPart = 0;
  unsigned tableCopies = 1;
  Span<float> parts;  ///< Indexed by part, token and output. The first part includes the bias.

  constexpr std::size_t sharedBytes() const {
    return codeTableBytes(tableCopies) + 2 * kStageBytes;
  }
  TAPER_DEVICE void run() const;
};

constexpr unsigned kMostFusedTokens = 2 * kTileTokens;

/// Runs a whole feed-forward block for few tokens in one launch, with one thread block per
/// multiprocessor. Each keeps its tile of the hidden values in shared memory until it has quantized
/// them. Only their maxima and the quantized operands pass between thread blocks.
template <class Operand, unsigned kTiles, bool kNibbles = false>
struct FusedBlock : KernelDefaults {
  /// With 512 threads, each would have too few registers.
  static constexpr unsigned kThreads = kOnTensorCores<Operand> ? 384 : 256;
  static constexpr unsigned kWarps = kThreads / kLanes;
  static constexpr bool kCooperative = true;

  /// Holds the weights and the tokens of one of the two products.
  struct Stage {
    WeightPairs pairs;
    TokenRule rule;
    Tokens<Operand> tokens;
    unsigned pairsPerBlock = 0;
  };

  Span<const float> input;
  Stage up;
  HiddenStep step;
  Span<float> hiddenMaxima;  ///< Indexed by token, then by tile of hidden units.
  Stage down;
  Span<float> output;
  unsigned tableCopies = 1;

  /// A warp has a slot of sums for each pair that its share of the block's chunks touches.
  constexpr std::size_t sharedBytes() const {
    const std::size_t slots = std::max(up.pairsPerBlock, down.pairsPerBlock) + kWarps - 1;
    return codeTableBytes(tableCopies) + slots * up.tokens.count * 2 * kTileRows * sizeof(float);
  }
  TAPER_DEVICE void run() const;
};

}  // namespace taper::gpu
