#pragma once

#include <variant>

#include "engine/network/attention.h"
#include "engine/network/embeddings.h"
#include "engine/network/experts.h"

namespace taper {

/// Attention and then an FFN, each around the residual stream.
class TransformerLayer final : public TokenStage {
public:
  TransformerLayer(NetworkContext& net, const TransformerShape& shape,
                   const std::shared_ptr<Sequences>& sequences, std::size_t index);

  Array forward(const Array& input, Array stream) override;
  Array backward(Array gradient) override;
  std::size_t workingValues(const Extents& input) const override;
  std::size_t attentionValues(const Extents& input) const override;

private:
  /// The norms around one of the two blocks, and the sum with the stream. It works on the stream in
  /// place where it can, and in the backward pass on the stream's gradient.
  class Residual {
  public:
    Residual(NetworkContext& net, const std::string& name, const std::string& outputName,
             const TransformerShape& shape);

    template <class Block>
    Array forward(Block& block, const Array& stream);
    template <class Block>
    Array backward(Block& block, const Array& gradient);

  private:
    NetworkContext* net_;
    bool normalizesSum_;
    LayerNorm norm_;
    std::optional<LayerNorm> outputNorm_;
  };

  Residual aroundAttention_;
  Attention attention_;
  Residual aroundFfn_;
  std::variant<FeedForward, Experts> ffn_;
  std::size_t
      widest_;  ///< The most values for each token in one tensor, besides attention's scores.
};

}  // namespace taper
