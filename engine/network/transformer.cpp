#include "engine/network/head.h"
#include "engine/network/networks.h"
#include "engine/network/transformer_layer.h"

namespace taper {
namespace {

class StreamNorm final : public TokenStage {
public:
  StreamNorm(NetworkContext& net, const TransformerShape& shape,
             const std::shared_ptr<Sequences>& sequences)
      : TokenStage(net, shape, sequences), norm_(net, shape.names.norm, width(), shape.norm) {}

  Array forward(const Array& /*input*/, Array stream) override { return norm_.forward(stream); }
  Array backward(Array gradient) override { return norm_.backward(gradient); }

private:
  LayerNorm norm_;
};

/// Takes each sequence's first token, and passes it through an encoder's pooler if that has one.
/// The pooler's activation runs on the CPU, since it has only a row for each example.
class Pooling final : public TokenStage {
public:
  Pooling(NetworkContext& net, const TransformerShape& shape,
          const std::shared_ptr<Sequences>& sequences)
      : TokenStage(net, shape, sequences),
        usesTanh_(shape.encoder->pooler == EncoderShape::Pooler::Tanh) {
    if (shape.encoder->pooler != EncoderShape::Pooler::None) {
      layer_.emplace(net, shape.names.pooler,
                     LinearShape{.inputs = width(), .outputs = width(), .biased = true});
    }
  }

  Array forward(const Array& input, Array stream) override {
    follow(input);
    Array first = net().columnsOf(stream.inRowsOf(sequences().length() * width()), 0, width());
    if (!layer_) {
      return first;
    }
    outputs_ = net().compute().read(layer_->forward({first}));
    for (float& value : outputs_) {
      value = usesTanh_ ? std::tanh(value) : std::max(value, 0.0F);
    }
    return net().compute().arrayOf(outputs_, first.extents);
  }

  Array backward(Array gradient) override {
    if (layer_) {
      std::vector<float> values = net().compute().read(gradient);
      std::ranges::transform(values, outputs_, values.begin(), [this](float own, float output) {
        return own * (usesTanh_ ? 1 - output * output : static_cast<float>(output > 0));
      });
      gradient = layer_->backward(net().compute().arrayOf(values, gradient.extents));
    }
    const Array ofStream = net().zeros({gradient.extents.rows, sequences().length() * width()});
    net().putColumns(ofStream, 0, gradient);
    return ofStream.inRowsOf(width());
  }

private:
  bool usesTanh_;
  std::optional<Linear> layer_;
  std::vector<float> outputs_;
};

class BlockNetwork final : public Network {
public:
  BlockNetwork(NetworkContext& net, const FeedForwardShape& shape) : block_(net, "ffn", shape) {}

  Array forward(Array input) override { return block_.forward(std::move(input)); }
  void backward(Array gradient) override { block_.backward(std::move(gradient)); }

private:
  FeedForward block_;
};

}  // namespace

std::unique_ptr<StagedNetwork> makeTransformer(NetworkContext& net, const TransformerShape& shape) {
  auto network = std::make_unique<StagedNetwork>();
  const auto sequences = std::make_shared<Sequences>(shape);
  LinearShape head{
      .inputs = shape.width(), .outputs = shape.outputs(), .biased = shape.encoder.has_value()};
  if (shape.takesImages()) {
    network->add<PatchEmbedding>(net, shape, sequences);
  } else {
    Parameter* table = network->add<TokenEmbedding>(net, shape, sequences).table();
    head.tied = shape.tiedHead ? table : nullptr;
  }
  if (shape.placement == NormPlacement::After) {
    network->add<StreamNorm>(net, shape, sequences);
  }
  for (std::size_t index = 0; index < shape.layers; ++index) {
    network->add<TransformerLayer>(net, shape, sequences, index);
  }
  if (shape.placement != NormPlacement::After) {
    network->add<StreamNorm>(net, shape, sequences);
  }
  if (shape.encoder) {
    network->add<Pooling>(net, shape, sequences);
  }
  network->add<Head>(net, shape.names.head, head, !shape.encoder);
  return network;
}

std::unique_ptr<Network> makeBlockNetwork(NetworkContext& net, const FeedForwardShape& shape) {
  return std::make_unique<BlockNetwork>(net, shape);
}

}  // namespace taper
