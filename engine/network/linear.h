#pragma once

#include "engine/network/network_context.h"

namespace taper {

struct LinearShape {
  std::size_t inputs = 0;
  std::size_t outputs = 0;
  double sigma = 0.02;  ///< The standard deviation of the initial weights.
  bool biased = false;
  SiteKind kind = SiteKind::Ordinary;
  bool sharesInput = false;     ///< Whether another layer quantizes the input for this one.
  Parameter* tied = nullptr;    ///< If set, the layer uses this parameter as its weights.
  bool followsSibling = false;  ///< Whether its input is that of the layer made just before it.
};

/// Where a product's result goes.
struct Destination {
  Array total;  ///< If this is set, the result is added to it.
  std::size_t elementSize = kFloatSize;
};

/// A linear layer whose forward product and two backward products take quantized operands.
class Linear {
public:
  Linear(NetworkContext& net, const std::string& name, const LinearShape& shape);

  /// `forward` saves the input's codes, and `backward` uses them.
  Array forward(SiteInput input, const Destination& destination = {});
  Array backward(Array gradient, const Destination& destination = {});

  // These are the parts of `forward` and `backward`, for layers that save something else.

  const Extents& extents() const { return entry_.weight->extents; }
  std::size_t inputSite() const { return entry_.inputSite; }
  Array apply(const Operand& input, const Destination& destination = {});
  /// Computes the parameters' gradients. Returns the quantized `gradient`, for `inputGradient`.
  Operand backwardToWeights(Array gradient, Operand input);
  Array inputGradient(const Operand& gradient, const Destination& destination = {});

private:
  NetworkContext* net_;
  LayerEntry entry_;
  Parameter* bias_ = nullptr;
  Operand input_;
  /// Holds the tensor between a LoRA adapter's two products, and in the backward pass its gradient.
  Array lowRank_;
};

/// Wraps plain values as an operand that a product sums over its rows.
inline Operand byRows(Array values) {
  return {.elements = std::move(values), .summed = Summed::Rows};
}

/// Multiplies two stacks of matrices, pair by pair.
Array multiply(Compute& compute, const Operand& first, const Operand& second,
               const Destination& destination = {});

}  // namespace taper
