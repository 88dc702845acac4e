#include <ranges>

#include "engine/network/attention.h"
#include "engine/network/feed_forward.h"
#include "engine/network/networks.h"
#include "engine/network/norms.h"

namespace taper {
namespace {

/// A layer adds to the residual stream in place, and in the backward pass to the stream's gradient.
class TransformerLayer {
public:
  TransformerLayer(NetworkContext& net, const std::string& name, const TransformerShape& shape)
      : attentionNorm_(net, name + shape.names.attentionNorm, shape.width(), shape.norm),
        attention_(net, name + shape.names.attention, shape),
        ffnNorm_(net, name + shape.names.ffnNorm, shape.width(), shape.norm),
        ffn_(net, name + shape.names.ffn, shape.ffn) {}

  void forward(const Array& stream, const Sequences& sequences) {
    attention_.forward(attentionNorm_.forward(stream), sequences, {stream});
    ffn_.forward(ffnNorm_.forward(stream), {stream});
  }

  void backward(const Array& gradient) {
    ffnNorm_.backward(ffn_.backward(gradient), gradient);
    attentionNorm_.backward(attention_.backward(gradient), gradient);
  }

private:
  LayerNorm attentionNorm_;
  Attention attention_;
  LayerNorm ffnNorm_;
  FeedForward ffn_;
};

std::vector<TransformerLayer> transformerLayers(NetworkContext& net,
                                                const TransformerShape& shape) {
  std::vector<TransformerLayer> layers;
  layers.reserve(shape.layers);
  for (std::size_t index = 0; index < shape.layers; ++index) {
    layers.emplace_back(net, shape.names.layer(index), shape);
  }
  return layers;
}

/// The transformer's stages are the embedding, each layer, and the head.
class Transformer final : public StagedNetwork {
public:
  Transformer(NetworkContext& net, const TransformerShape& shape)
      : net_(&net),
        frequencies_(shape.frequencies),
        table_(&net.addNormal(shape.names.tokens + ".weight", {shape.vocabulary, shape.width()},
                              0.02)),
        positions_(shape.positions == 0 ? nullptr
                                        : &net.addNormal(shape.names.positions + ".weight",
                                                         {shape.positions, shape.width()}, 0.02)),
        layers_(transformerLayers(net, shape)),
        norm_(net, shape.names.norm, shape.width(), shape.norm),
        head_(net, shape.names.head,
              {.inputs = shape.width(),
               .outputs = shape.vocabulary,
               .kind = SiteKind::HighPrecision,
               .tied = shape.tiedHead ? table_ : nullptr}) {}

  std::size_t stageCount() const override { return layers_.size() + 2; }

  Array runStage(std::size_t stage, const Array& input, Array stream) override {
    const Pass& pass = net_->sites().pass();
    const bool isOrWasPadded = !pass.attentionMask.empty() || !pass.positions.empty() ||
                               sequences_.keyBiases || sequences_.positions;
    if (sequences_.length != input.extents.columns || (stage == 0 && isOrWasPadded)) {
      sequences_ = Sequences::of(input.extents.columns, frequencies_, pass, net_->compute());
    }
    if (stage == 0) {
      return embed(input);
    }
    if (stage <= layers_.size()) {
      layers_[stage - 1].forward(stream, sequences_);
      return stream;
    }
    stream = norm_.forward(stream);
    return head_.forward({std::move(stream)});
  }

  void backward(Array gradient) override {
    Compute& compute = net_->compute();
    Array ofNormalized = head_.backward(std::move(gradient));
    const Array ofStream = compute.array(ofNormalized.extents);
    compute.clear(ofStream);
    norm_.backward(std::exchange(ofNormalized, {}), ofStream);
    for (TransformerLayer& layer : std::views::reverse(layers_)) {
      layer.backward(ofStream);
    }
    embedBack(ofStream);
  }

private:
  /// Returns the rows of a table of positions that sequences of the current length use.
  Array usedRowsOf(const Array& table) const {
    return table.part(0, {sequences_.length, table.extents.columns});
  }

  Array embed(const Array& tokens) {
    Compute& compute = net_->compute();
    const Array stream = compute.array({tokens.count(), table_->extents.columns});
    compute.run(op::Embed{table_->values.floats(), tokens.as<std::uint32_t>(), stream.floats()},
                Rows::of(stream));
    tokens_ = net_->saves() ? tokens : Array();
    if (positions_ != nullptr && sequences_.positions) {
      const Array rows = compute.array(stream.extents);
      compute.run(op::Embed{positions_->values.floats(), sequences_.positions.as<std::uint32_t>(),
                            rows.floats()},
                  Rows::of(rows));
      net_->add(stream, rows);
    } else if (positions_ != nullptr) {
      net_->add(stream, usedRowsOf(positions_->values));
    }
    return stream;
  }

  void embedBack(const Array& gradient) {
    Compute& compute = net_->compute();
    if (positions_ != nullptr && positions_->gradient) {
      if (!positions_->addsGradient()) {
        compute.clear(positions_->gradient);
      }
      const Array sums = usedRowsOf(positions_->gradient);
      net_->sumRows({.values = gradient.values(),
                     .columns = sums.count(),
                     .sums = sums.floats(),
                     .adds = true});
    }
    const Array tokens = std::exchange(tokens_, {});
    if (table_->gradient) {
      compute.run(op::EmbedBack{gradient.floats(), tokens.as<std::uint32_t>(),
                                table_->gradient.floats(), table_->addsGradient()},
                  Rows::of(table_->gradient));
    }
  }

  NetworkContext* net_;
  std::vector<float> frequencies_;
  Parameter* table_;
  Parameter* positions_;
  std::vector<TransformerLayer> layers_;
  LayerNorm norm_;
  Linear head_;
  Sequences sequences_;
  Array tokens_;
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
  return std::make_unique<Transformer>(net, shape);
}

std::unique_ptr<Network> makeBlockNetwork(NetworkContext& net, const FeedForwardShape& shape) {
  return std::make_unique<BlockNetwork>(net, shape);
}

}  // namespace taper
