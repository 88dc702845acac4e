#pragma once

// The operands of a product, as kernels take them.
//
// A warp multiplies *tiles* of 16 rows of weights by tiles of 8 tokens, one *step* of 32 inputs at
// a time. Lane 4g + t takes inputs 8t to 8t + 7 of the step: of rows g and g + 8, and of token g.
// That is not the order in which `mma` numbers the inputs, but both sides share it, and it makes
// each side one load of 16 bytes. Four steps are a *chunk*, and extents are padded to whole chunks.

#include "kernels/cuda/passes/element_codec.h"
#include "kernels/product/operands.h"

namespace taper::gpu {

constexpr unsigned kTileRows = 16;
constexpr unsigned kTileTokens = 8;
constexpr unsigned kStep = 32;
constexpr unsigned kChunkSteps = 4;
constexpr unsigned kChunkInputs = kChunkSteps * kStep;
constexpr unsigned kLaneInputs = 8;
/// One chunk of one tile of tokens has this many operands.
constexpr unsigned kTileChunk = kTileTokens * kChunkInputs;
static_assert(kChunkInputs == kTokenBlock && kLanes * kLaneInputs == kTileTokens * kStep);

/// Holds the bits of a BF16. Tensor cores multiply these, while the plain path multiplies float32.
using Bf16 = std::uint16_t;

template <class Operand>
constexpr bool kOnTensorCores = std::is_same_v<Operand, Bf16>;

template <class Element>
constexpr Element narrowTo(float value) {
  if constexpr (std::is_same_v<Element, Bf16>) {
    return bf16Bits(value);
  } else {
    return value;
  }
}

constexpr float widen(float value) {
  return value;
}

constexpr float widen(Bf16 value) {
  return floatFromBf16(value);
}

/// A lane's codes of 4 bits for one step: a word for row g and one for row g + 8. The lower halves
/// of a word's bytes are the first four inputs.
using LaneNibbles = Vector<std::uint32_t, 2>;

/// Says what a byte of `Weights::scales` multiplies each four of its 16 weights by. That BF16 is
/// `least + ((byte >> four · fourBits & mask) << shift)`, and its products with elements are exact.
struct InnerScale {
  Bf16 least = bf16Bits(1);
  std::uint8_t fourBits = 0;
  std::uint8_t mask = 0;
  std::uint8_t shift = 0;

  /// NVFP4 has one number with E4M3's mantissa, and HiF4 has each four's doublings.
  static constexpr InnerScale of(ScaleKind kind) {
    if (kind == ScaleKind::Nv) {
      return {bf16Bits(0x1p-16F), 0, 0xFF, 4};
    }
    return kind == ScaleKind::Hif4 ? InnerScale{bf16Bits(1), 2, 3, 7} : InnerScale{};
  }

  constexpr std::uint32_t bitsOf(std::uint32_t byte, unsigned four) const {
    return least + ((byte >> four * fourBits & mask) << shift);
  }
};

struct Weights {
  /// This `factorShift` means that each row has a single factor.
  static constexpr unsigned kWholeRow = 31;

  /// One of these two has the codes, by tile, step and lane. Row g precedes row g + 8.
  Span<const Words4> codes;
  Span<const LaneNibbles> nibbles;
  /// In NVFP4 and HiF4, each two lanes of `nibbles` have a byte here for each of their rows.
  Span<const std::uint16_t> scales;
  InnerScale innerScale;
  Span<const Bf16> table;     ///< The value of each code. Inf counts as NaN.
  Span<const float> factors;  ///< Indexed by block of inputs, then by row.
  Span<const float> bias;     ///< One per row; zeros if the layer has no bias.
  unsigned outputs = 0;
  unsigned rows = 0;  ///< The number of outputs, padded to whole chunks.
  unsigned chunks = 0;
  unsigned factorShift = 0;  ///< `step >> factorShift` is the step's block of inputs.

  constexpr std::size_t codeIndex(unsigned tile, unsigned step, unsigned lane) const {
    return (std::size_t{tile} * chunks * kChunkSteps + step) * kLanes + lane;
  }

  constexpr std::size_t laneCount() const { return codes.size + nibbles.size; }
  constexpr std::size_t factorIndex(unsigned row, unsigned step) const {
    return std::size_t{step >> factorShift} * rows + row;
  }
};

/// Pairs up tiles of weights, so that a warp multiplies two by the same tokens. A pair is the same
/// rows of a gate and of an up matrix, or two neighbouring tiles of one matrix.
struct WeightPairs {
  std::array<Weights, 2> sides;
  bool twoMatrices = false;

  constexpr unsigned outputsPerPair() const { return twoMatrices ? kTileRows : 2 * kTileRows; }
  constexpr unsigned count() const { return sides[0].rows / outputsPerPair(); }
  constexpr unsigned chunks() const { return sides[0].chunks; }
  constexpr unsigned tileOf(unsigned pair, unsigned side) const {
    return twoMatrices ? pair : 2 * pair + side;
  }
};

/// Quantized activations. Padding tokens may hold anything, since no token reaches another's sums.
template <class Operand>
struct Tokens {
  Span<Operand> operands;  ///< Indexed by tile, step and lane; or for cuBLAS, row by row.
  Span<float> factors;     ///< Indexed by block of inputs, then by padded token.
  unsigned count = 0;
  unsigned paddedCount = 0;
  unsigned width = 0;
  unsigned chunks = 0;
  unsigned factorShift = 0;
  bool inRows = false;
  bool folded = false;  ///< The operands include their factors.

  constexpr std::size_t indexOf(unsigned token, unsigned input) const {
    if (inRows) {
      return std::size_t{token} * chunks * kChunkInputs + input;
    }
    return std::size_t{token / kTileTokens} * chunks * kTileChunk +
           std::size_t{input / kStep} * kTileTokens * kStep + token % kTileTokens * kStep +
           input % kStep;
  }

  constexpr std::size_t factorIndex(unsigned token, unsigned step) const {
    return std::size_t{step >> factorShift} * paddedCount + token;
  }
};

/// Holds an `ActivationRule` in the form that a kernel takes.
struct TokenRule {
  ElementCodec codec;
  AmaxRule scale;
  ActivationRule::Scope scope = ActivationRule::Scope::Fixed;
  unsigned blockLength = kChunkInputs;
  ScaleKind kind = ScaleKind::Float;

  constexpr bool hasTwoLevels() const { return kind == ScaleKind::Nv || kind == ScaleKind::Hif4; }
  constexpr bool needsWholeTokens() const {
    return scope == ActivationRule::Scope::Tensor || scope == ActivationRule::Scope::Token;
  }
};

}  // namespace taper::gpu
