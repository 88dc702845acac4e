#include <ranges>

#include "engine/network/feed_forward.h"
#include "engine/network/networks.h"
#include "engine/network/norms.h"

namespace taper {
namespace {

/// Returns a view of the same values in rows of this width.
Array inRowsOf(std::size_t width, const Array& values) {
  return values.part(0, {values.count() / width, width});
}

/// Multiplies values by the softmax of a linear layer's output for those values.
class Gate {
public:
  Gate(NetworkContext& net, const std::string& name, std::size_t size)
      : net_(&net), linear_(net, name, {.inputs = size, .outputs = size, .biased = true}) {}

  Array forward(const Array& values) {
    const Array shares = linear_.forward({values});
    net_->compute().run(op::Softmax{.scores = shares.floats(), .out = shares.values()},
                        Rows::of(shares));
    if (net_->saves()) {
      values_ = values;
      shares_ = shares;
    }
    return product(values, shares);
  }

  Array backward(const Array& gradient) {
    const Array shares = std::exchange(shares_, {});
    const Array ofScores = product(gradient, std::exchange(values_, {}));
    net_->compute().run(op::SoftmaxBack{ofScores.floats(), shares.values(), 1, ofScores.values()},
                        Rows::of(ofScores));
    return linear_.backward(ofScores, {product(gradient, shares)});
  }

private:
  Array product(const Array& first, const Array& second) const {
    const Array out = net_->compute().array(first.extents);
    net_->compute().run(op::Combine{first.values(), second.values(), out.values(), 1, 1, true},
                        {out.count()});
    return out;
  }

  NetworkContext* net_;
  Linear linear_;
  Array values_;
  Array shares_;
};

/// Half of a mixer layer: a gated MLP across the patches of each series, or within each patch. It
/// adds to the residual stream in place, and in the backward pass to the stream's gradient.
class Mixing {
public:
  Mixing(NetworkContext& net, const std::string& name, const MixerShape& shape,
         const MixerLayerShape& layer, bool acrossPatches)
      : net_(&net),
        patches_(layer.patches),
        width_(layer.width),
        acrossPatches_(acrossPatches),
        norm_(net, name + ".norm.norm", width_, {.biased = true, .epsilon = shape.normEpsilon}),
        mlp_(net, name + ".mlp", shape.mlp(acrossPatches ? patches_ : width_)) {
    if (shape.gated) {
      gate_.emplace(net, name + ".gating_block.attn_layer", acrossPatches ? patches_ : width_);
    }
  }

  void forward(const Array& stream) {
    const Array rows = inRowsOf(width_, stream);
    const Array mixed = mlp_.forward(turned(norm_.forward(rows), patches_));
    net_->add(rows, turned(gate_ ? gate_->forward(mixed) : mixed, width_));
  }

  void backward(const Array& gradient) {
    const Array rows = inRowsOf(width_, gradient);
    const Array ofGated = turned(rows, patches_);
    norm_.backward(turned(mlp_.backward(gate_ ? gate_->backward(ofGated) : ofGated), width_), rows);
  }

private:
  /// Transposes each matrix of `rows` rows when mixing across patches, and otherwise does nothing.
  Array turned(const Array& values, std::size_t rows) const {
    if (!acrossPatches_) {
      return values;
    }
    const Array out = net_->compute().array({values.count() / rows, rows});
    net_->compute().run(op::Transpose{values.floats(), values.extents.columns, out.floats()},
                        Rows::of(out));
    return out;
  }

  NetworkContext* net_;
  std::size_t patches_;
  std::size_t width_;
  bool acrossPatches_;
  LayerNorm norm_;
  FeedForward mlp_;
  std::optional<Gate> gate_;
};

std::vector<Mixing> mixingsOf(NetworkContext& net, const MixerShape& shape,
                              const std::vector<MixerLayerShape>& layers) {
  std::vector<Mixing> mixings;
  for (const MixerLayerShape& layer : layers) {
    mixings.emplace_back(net, layer.name + ".patch_mixer", shape, layer, true);
    mixings.emplace_back(net, layer.name + ".feature_mixer", shape, layer, false);
  }
  return mixings;
}

std::optional<Linear> decoderAdapterOf(NetworkContext& net, const MixerShape& shape) {
  if (shape.decoderWidth == shape.width) {
    return std::nullopt;
  }
  return Linear(net, "decoder.adapter",
                {.inputs = shape.width, .outputs = shape.decoderWidth, .biased = true});
}

/// The mixer's stages are the patching, each mixing of the encoder, the decoder, and the head.
class Mixer final : public StagedNetwork {
public:
  Mixer(NetworkContext& net, const MixerShape& shape)
      : net_(&net),
        shape_(shape),
        patcher_(net, "backbone.encoder.patcher",
                 {.inputs = shape.patchLength, .outputs = shape.width, .biased = true}),
        encoder_(mixingsOf(net, shape, shape.encoder)),
        adapter_(decoderAdapterOf(net, shape)),
        decoder_(mixingsOf(net, shape, shape.decoder)),
        head_(net, "head.base_forecast_block",
              {.inputs = shape.patches() * shape.decoderWidth,
               .outputs = shape.horizon,
               .biased = true,
               .kind = SiteKind::HighPrecision}) {}

  std::size_t stageCount() const override { return encoder_.size() + 3; }

  Array runStage(std::size_t stage, const Array& input, Array stream) override {
    if (stage == 0) {
      return patcher_.forward({inRowsOf(shape_.patchLength, standardize(input))});
    }
    if (stage <= encoder_.size()) {
      encoder_[stage - 1].forward(stream);
      return stream;
    }
    if (stage == encoder_.size() + 1) {
      stream = adapter_ ? adapter_->forward({stream}) : stream;
      for (Mixing& mixing : decoder_) {
        mixing.forward(stream);
      }
      return stream;
    }
    const Array forecast =
        head_.forward({inRowsOf(shape_.patches() * shape_.decoderWidth, stream)});
    standardize(input);  // The first stage may have seen other input since.
    net_->compute().run(
        op::Denormalize{forecast.floats(), inverseDeviations_.floats(), means_.floats()},
        Rows::of(forecast));
    return forecast;
  }

  void backward(Array gradient) override {
    net_->compute().run(op::Denormalize{gradient.floats(), inverseDeviations_.floats()},
                        Rows::of(gradient));
    Array ofStream = inRowsOf(shape_.decoderWidth, head_.backward(std::move(gradient)));
    for (Mixing& mixing : std::views::reverse(decoder_)) {
      mixing.backward(ofStream);
    }
    ofStream = adapter_ ? adapter_->backward(ofStream) : ofStream;
    for (Mixing& mixing : std::views::reverse(encoder_)) {
      mixing.backward(ofStream);
    }
    patcher_.backward(std::move(ofStream));
  }

private:
  /// Standardizes each series, and keeps the means and inverse deviations that undo that.
  Array standardize(const Array& series) {
    Compute& compute = net_->compute();
    const Array out = compute.array(series.extents);
    inverseDeviations_ = compute.array({1, series.extents.rows});
    means_ = compute.array({1, series.extents.rows});
    compute.run(op::Normalize{.in = series.floats(),
                              .epsilon = shape_.varianceFloor,
                              .out = out.floats(),
                              .inverseDeviations = inverseDeviations_.floats(),
                              .means = means_.floats()},
                Rows::of(series));
    return out;
  }

  NetworkContext* net_;
  MixerShape shape_;
  Linear patcher_;
  std::vector<Mixing> encoder_;
  std::optional<Linear> adapter_;
  std::vector<Mixing> decoder_;
  Linear head_;
  Array inverseDeviations_;
  Array means_;
};

}  // namespace

std::unique_ptr<StagedNetwork> makeMixer(NetworkContext& net, const MixerShape& shape) {
  return std::make_unique<Mixer>(net, shape);
}

}  // namespace taper
