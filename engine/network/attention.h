#pragma once

#include "engine/network/linear.h"
#include "engine/network/shapes.h"

namespace taper {

/// Causal self-attention over whole sequences. It saves its probabilities.
class Attention {
public:
  Attention(Parts& parts, const std::string& name, const TransformerShape& shape);

  Array forward(Array input, const Destination& destination);
  Array backward(Array gradient);

private:
  /// The first three are in the order of their columns.
  enum Operator : std::uint8_t { Query, Key, Value, Softmax, OutputGradient, ScoreGradient };

  struct Saved {
    Operand query;
    Operand key;
    Operand value;
    Operand weights;
    Array probabilities;
  };

  /// Room for what goes to a site, in which a plain site can take it as it is.
  Array roomFor(Operator tensor, const Extents& extents);
  Operands quantize(Operator tensor, const Array& values);
  Operands splitHeads(Operator tensor, const Array& tokens, std::size_t part);
  void moveHeads(const Array& tokens, std::size_t part, const Array& heads, bool toHeads);
  Array attend(Array projected);
  Array attendBack(Array gradient);
  float scoreFactor() const;

  Parts* parts_;
  std::size_t width_;
  std::size_t heads_;
  std::size_t context_;
  Linear qkv_;
  std::array<std::size_t, 6> sites_;
  Linear out_;
  Saved saved_;
};

/// Those of an attention layer's own products, by `Attention::Operator`.
std::array<SiteId, 6> attentionSites(const std::string& name);

}  // namespace taper
