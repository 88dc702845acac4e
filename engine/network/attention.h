#pragma once

#include "engine/network/linear.h"
#include "engine/network/shapes.h"

namespace taper {

/// How the rows of a pass make up sequences.
struct Sequences {
  std::size_t length = 0;
  // These are set only for rotary position embeddings: see op::Rotate.
  Array cosines;
  Array sines;

  // These two are set only where the pass has an attention mask, or positions of its own.
  Array keyBiases;  ///< Added to the scores, with a row for each sequence.
  Array positions;

  static Sequences of(std::size_t length, std::span<const float> frequencies, const Pass& pass,
                      Compute& compute);
};

/// Causal self-attention over whole sequences. It saves its probabilities.
class Attention {
public:
  Attention(NetworkContext& net, const std::string& name, const TransformerShape& shape);

  Array forward(Array input, const Sequences& sequences, const Destination& destination);
  Array backward(Array gradient);

private:
  /// The tensors of attention's own products. The first three are in the order of their columns.
  enum Operator : std::uint8_t { Query, Key, Value, Softmax, OutputGradient, ScoreGradient };

  /// Where the heads of a tensor lie in a matrix with a row per token.
  struct HeadColumns {
    Array tokens;
    std::size_t first = 0;
    std::size_t heads = 0;
  };

  struct Saved {
    Operand query;
    Operand key;
    Operand value;
    Operand weights;
    Array probabilities;
  };

  /// Allocates an array for a site's tensor, in a type that a plain site can use without a copy.
  Array allocateFor(Operator tensor, const Extents& extents);
  Operands quantize(Operator tensor, const Array& values);
  HeadColumns columnsOf(Operator tensor, const std::vector<Array>& projected) const;
  Operands splitHeads(Operator tensor, const HeadColumns& columns);
  void moveHeads(const HeadColumns& columns, const Array& heads, bool toHeads);
  void rotate(const std::vector<Array>& projected, float direction);
  Array softmax(const Array& scores);
  bool goesInBands(const Extents& queries) const;
  Array attendInBands(const Array& queries, const Array& keys, const Array& values);
  Array attend(std::vector<Array> projected);
  std::vector<Array> attendBack(Array gradient);
  float scoreFactor() const;

  NetworkContext* net_;
  std::size_t heads_;
  std::size_t keyHeads_;
  std::size_t headSize_;
  std::vector<std::size_t> projectionWidths_;
  std::vector<Linear> projections_;
  std::array<std::size_t, 6> sites_;
  Linear out_;
  Sequences sequences_;
  Saved saved_;
};

/// Returns the sites of an attention layer's own products, indexed by `Attention::Operator`.
std::array<SiteId, 6> attentionSites(const std::string& name);

}  // namespace taper
