#pragma once

// Kernels that work along the rows of activations, before, between and after the products. Each
// takes a grid of any size.

#include "kernels/cuda/ffn/operands.h"
#include "kernels/ffn/activation.h"

namespace taper::gpu {

/// One row per token, with whatever a product has left to be done: adding up the parts into which
/// it split the inputs, its factors and its bias. The last three may be empty.
template <class Element>
struct Rows {
  Span<const Element> parts;
  unsigned tokens = 0;
  unsigned width = 0;
  unsigned partCount = 1;
  Span<const float> tokenFactors;
  Span<const float> outputFactors;
  Span<const float> bias;

  /// With each row padded to whole chunks. A thread takes four values at a time.
  constexpr std::size_t foursPerToken() const { return roundUp(width, kChunkInputs) / 4; }
  constexpr std::size_t fours() const { return tokens * foursPerToken(); }
};

/// What happens to the hidden values between a block's products.
struct HiddenStep {
  Activation activation = Activation::Relu;
  bool gated = false;
  float skipUpTo = -1;
  Span<std::uint64_t> skipped;  ///< One counter, if `skipUpTo` is not negative.
};

/// Rows, or the hidden values that come of them.
template <class Element>
struct RowValues {
  Rows<Element> rows;
  bool hidden = false;
  HiddenStep step;
  Rows<Element> gate;
};

/// Raises `maxima`, which has one element per token or one for all, to the rows' amax.
struct RaiseTokenMaxima : KernelDefaults {
  Rows<float> rows;  ///< With nothing left to be done.
  Span<float> maxima;

  TAPER_DEVICE void run() const;
};

template <class Operand>
struct QuantizeTokens : KernelDefaults {
  RowValues<float> values;
  TokenRule rule;
  Span<const float> maxima;  ///< If the rule needs whole tokens.
  Tokens<Operand> tokens;

  TAPER_DEVICE void run() const;
};

/// `results` may be the rows' own memory, if that has the same type.
template <class Element, class Result>
struct WriteRows : KernelDefaults {
  RowValues<Element> values;
  Span<Result> results;

  TAPER_DEVICE void run() const;
};

/// Weights as plain rows with their padding, for cuBLAS.
template <class Operand>
struct UnpackWeights : KernelDefaults {
  Weights weights;
  bool folded = false;  ///< With their factors.
  Span<Operand> operands;

  TAPER_DEVICE void run() const;
};

}  // namespace taper::gpu
