#include "engine/network/transformer_layer.h"

namespace taper {
namespace {

std::variant<FeedForward, Experts> ffnOfLayer(NetworkContext& net, const TransformerShape& shape,
                                              std::size_t index) {
  const std::string name = shape.names.layer(index) + shape.names.ffn;
  if (shape.hasExpertsIn(index)) {
    return Experts(net, name, shape.experts);
  }
  return FeedForward(net, name, shape.ffn);
}

}  // namespace

TransformerLayer::Residual::Residual(NetworkContext& net, const std::string& name,
                                     const std::string& outputName, const TransformerShape& shape)
    : net_(&net),
      normalizesSum_(shape.placement == NormPlacement::After),
      norm_(net, name, shape.width(), shape.norm) {
  if (shape.placement == NormPlacement::Sandwich) {
    outputNorm_.emplace(net, outputName, shape.width(), shape.norm);
  }
}

template <class Block>
Array TransformerLayer::Residual::forward(Block& block, const Array& stream) {
  if (normalizesSum_) {
    // The block may have saved the stream itself, so the sum goes into the block's output.
    const Array sum = block.forward(stream, {});
    net_->add(sum, stream);
    return norm_.forward(sum);
  }
  if (outputNorm_) {
    net_->add(stream, outputNorm_->forward(block.forward(norm_.forward(stream), {})));
  } else {
    block.forward(norm_.forward(stream), {stream});
  }
  return stream;
}

template <class Block>
Array TransformerLayer::Residual::backward(Block& block, const Array& gradient) {
  if (normalizesSum_) {
    const Array ofSum = norm_.backward(gradient);
    net_->add(ofSum, block.backward(ofSum));
    return ofSum;
  }
  norm_.backward(block.backward(outputNorm_ ? outputNorm_->backward(gradient) : gradient),
                 gradient);
  return gradient;
}

TransformerLayer::TransformerLayer(NetworkContext& net, const TransformerShape& shape,
                                   const std::shared_ptr<Sequences>& sequences, std::size_t index)
    : TokenStage(net, shape, sequences),
      aroundAttention_(net, shape.names.layer(index) + shape.names.attentionNorm,
                       shape.names.layer(index) + shape.names.attentionOutputNorm, shape),
      attention_(net, shape.names.layer(index) + shape.names.attention, shape, *sequences,
                 shape.slidesIn(index)),
      aroundFfn_(net, shape.names.layer(index) + shape.names.ffnNorm,
                 shape.names.layer(index) + shape.names.ffnOutputNorm, shape),
      ffn_(ffnOfLayer(net, shape, index)),
      widest_(std::max({2 * shape.heads * shape.headSize,
                        shape.hasExpertsIn(index) ? shape.experts.expert.hidden : shape.ffn.hidden,
                        shape.experts.sharedHidden})) {}

Array TransformerLayer::forward(const Array& input, Array stream) {
  follow(input);
  stream = aroundAttention_.forward(attention_, stream);
  return std::visit([&](auto& block) { return aroundFfn_.forward(block, stream); }, ffn_);
}

Array TransformerLayer::backward(Array gradient) {
  gradient = std::visit([&](auto& block) { return aroundFfn_.backward(block, gradient); }, ffn_);
  return aroundAttention_.backward(attention_, gradient);
}

std::size_t TransformerLayer::workingValues(const Extents& input) const {
  return TokenStage::workingValues(input) + sequences().tokensIn(input) * 4 * widest_ +
         attention_.scoreValues(input, true);
}

std::size_t TransformerLayer::attentionValues(const Extents& input) const {
  return attention_.scoreValues(input, false) - attention_.scoreValues(input, true);
}

}  // namespace taper
