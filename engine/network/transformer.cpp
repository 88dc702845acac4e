#include <ranges>

#include "engine/network/attention.h"
#include "engine/network/feed_forward.h"
#include "engine/network/networks.h"
#include "engine/network/norms.h"

namespace taper {
namespace {

/// Adds to the residual stream in place, and on the way back to its gradient.
class TransformerLayer {
public:
  TransformerLayer(Parts& parts, const std::string& name, const TransformerShape& shape)
      : attentionNorm_(parts, name + ".attention_norm", shape.width()),
        attention_(parts, name + ".attention", shape),
        ffnNorm_(parts, name + ".ffn_norm", shape.width()),
        ffn_(parts, name + ".ffn", shape.ffn) {}

  void forward(const Array& stream) {
    attention_.forward(attentionNorm_.forward(stream), {stream});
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

std::vector<TransformerLayer> transformerLayers(Parts& parts, const TransformerShape& shape) {
  std::vector<TransformerLayer> layers;
  layers.reserve(shape.layers);
  for (std::size_t index = 0; index < shape.layers; ++index) {
    layers.emplace_back(parts, "blocks." + std::to_string(index), shape);
  }
  return layers;
}

class Transformer final : public Network {
public:
  Transformer(Parts& parts, const TransformerShape& shape)
      : parts_(&parts),
        table_(&parts.addNormal("tokens.weight", {shape.vocabulary, shape.width()}, 0.02)),
        positions_(&parts.addNormal("positions.weight", {shape.context, shape.width()}, 0.02)),
        layers_(transformerLayers(parts, shape)),
        norm_(parts, "norm", shape.width()),
        head_(parts, "head",
              {.inputs = shape.width(), .outputs = shape.vocabulary, .kind = SiteKind::Spared}) {}

  Array forward(Array input) override {
    Compute& compute = parts_->compute();
    Array stream = compute.array({input.count(), table_->values.extents.columns});
    compute.run(op::Embed{table_->values.floats(), input.as<std::uint32_t>(), stream.floats()},
                Rows::of(stream));
    tokens_ = parts_->saves() ? std::move(input) : Array();
    parts_->add(stream, positions_->values);
    for (TransformerLayer& layer : layers_) {
      layer.forward(stream);
    }
    stream = norm_.forward(stream);
    return head_.forward({std::move(stream)});
  }

  void backward(Array gradient) override {
    Compute& compute = parts_->compute();
    Array ofNormalized = head_.backward(std::move(gradient));
    const Array ofStream = compute.array(ofNormalized.extents);
    compute.clear(ofStream);
    norm_.backward(std::exchange(ofNormalized, {}), ofStream);
    for (TransformerLayer& layer : std::views::reverse(layers_)) {
      layer.backward(ofStream);
    }
    parts_->sumInto(*positions_, ofStream);
    const Array tokens = std::exchange(tokens_, {});
    compute.run(op::EmbedBack{ofStream.floats(), tokens.as<std::uint32_t>(),
                              table_->gradient.floats(), table_->addsGradient()},
                Rows::of(table_->gradient));
  }

private:
  Parts* parts_;
  Parameter* table_;
  Parameter* positions_;
  std::vector<TransformerLayer> layers_;
  LayerNorm norm_;
  Linear head_;
  Array tokens_;
};

class BlockNetwork final : public Network {
public:
  BlockNetwork(Parts& parts, const FeedForwardShape& shape) : block_(parts, "ffn", shape) {}

  Array forward(Array input) override { return block_.forward(std::move(input)); }
  void backward(Array gradient) override { block_.backward(std::move(gradient)); }

private:
  FeedForward block_;
};

}  // namespace

std::unique_ptr<Network> makeTransformer(Parts& parts, const TransformerShape& shape) {
  return std::make_unique<Transformer>(parts, shape);
}

std::unique_ptr<Network> makeBlockNetwork(Parts& parts, const FeedForwardShape& shape) {
  return std::make_unique<BlockNetwork>(parts, shape);
}

}  // namespace taper
