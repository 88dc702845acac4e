#include "engine/network/feed_forward.h"
#include "engine/network/networks.h"
#include "engine/network/norms.h"

namespace taper {
namespace {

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

/// A stage of the mixer, whose stream has `size` values for each series.
class SeriesStage : public Stage {
public:
  std::size_t workingValues(const Extents& input) const final {
    return growth_ * streamValues(input);
  }
  std::size_t streamValues(const Extents& input) const final { return input.rows * size_; }

protected:
  SeriesStage(const MixerShape& shape, std::size_t size)
      : size_(size), growth_(4 + 2 * shape.expansion) {}

private:
  std::size_t size_;
  std::size_t growth_;
};

/// Half of a mixer layer: a gated MLP across the patches of each series, or within each patch. It
/// adds to the residual stream in place, and in the backward pass to the stream's gradient.
class Mixing final : public SeriesStage {
public:
  Mixing(NetworkContext& net, const std::string& name, const MixerShape& shape,
         const MixerLayerShape& layer, bool acrossPatches)
      : SeriesStage(shape, layer.patches * layer.width),
        net_(&net),
        patches_(layer.patches),
        width_(layer.width),
        acrossPatches_(acrossPatches),
        norm_(net, name + ".norm.norm", width_, {.biased = true, .epsilon = shape.normEpsilon}),
        mlp_(net, name + ".mlp", shape.mlp(acrossPatches ? patches_ : width_)) {
    if (shape.gated) {
      gate_.emplace(net, name + ".gating_block.attn_layer", acrossPatches ? patches_ : width_);
    }
  }

  Array forward(const Array& /*input*/, Array stream) override {
    const Array rows = stream.inRowsOf(width_);
    const Array mixed = mlp_.forward(turned(norm_.forward(rows), patches_));
    net_->add(rows, turned(gate_ ? gate_->forward(mixed) : mixed, width_));
    return stream;
  }

  Array backward(Array gradient) override {
    const Array rows = gradient.inRowsOf(width_);
    const Array ofGated = turned(rows, patches_);
    norm_.backward(turned(mlp_.backward(gate_ ? gate_->backward(ofGated) : ofGated), width_), rows);
    return gradient;
  }

private:
  /// Transposes each matrix of `rows` rows when mixing across patches, and otherwise does nothing.
  Array turned(const Array& values, std::size_t rows) const {
    return acrossPatches_ ? net_->transposed(values, rows) : values;
  }

  NetworkContext* net_;
  std::size_t patches_;
  std::size_t width_;
  bool acrossPatches_;
  LayerNorm norm_;
  FeedForward mlp_;
  std::optional<Gate> gate_;
};

/// Each series less its mean and over its deviation, with what undoes that.
struct StandardizedSeries {
  Array values;
  Array inverseDeviations;
  Array means;

  static StandardizedSeries of(const Array& series, float varianceFloor, Compute& compute) {
    const Extents perSeries{1, series.extents.rows};
    const StandardizedSeries own{compute.array(series.extents), compute.array(perSeries),
                                 compute.array(perSeries)};
    compute.run(op::Normalize{.in = series.floats(),
                              .epsilon = varianceFloor,
                              .out = own.values.floats(),
                              .inverseDeviations = own.inverseDeviations.floats(),
                              .means = own.means.floats()},
                Rows::of(series));
    return own;
  }
};

/// A linear layer on each patch: of the standardized input in the first stage, and later of the
/// stream.
class PatchLinear final : public SeriesStage {
public:
  PatchLinear(NetworkContext& net, const std::string& name, const MixerShape& shape,
              std::size_t inputs, std::size_t outputs)
      : SeriesStage(shape, shape.patches() * outputs),
        net_(&net),
        varianceFloor_(shape.varianceFloor),
        layer_(net, name, {.inputs = inputs, .outputs = outputs, .biased = true}) {}

  Array forward(const Array& input, Array stream) override {
    stream =
        stream ? stream : StandardizedSeries::of(input, varianceFloor_, net_->compute()).values;
    return layer_.forward({std::exchange(stream, {}).inRowsOf(layer_.extents().columns)});
  }
  Array backward(Array gradient) override {
    return layer_.backward(std::exchange(gradient, {}).inRowsOf(layer_.extents().rows));
  }

private:
  NetworkContext* net_;
  float varianceFloor_;
  Linear layer_;
};

class ForecastHead final : public SeriesStage {
public:
  ForecastHead(NetworkContext& net, const MixerShape& shape)
      : SeriesStage(shape, shape.horizon),
        net_(&net),
        varianceFloor_(shape.varianceFloor),
        layer_(net, "head.base_forecast_block",
               {.inputs = shape.patches() * shape.decoderWidth,
                .outputs = shape.horizon,
                .biased = true,
                .kind = SiteKind::HighPrecision}) {}

  Array forward(const Array& input, Array stream) override {
    const Array forecast = layer_.forward({stream.inRowsOf(layer_.extents().columns)});
    const StandardizedSeries series =
        StandardizedSeries::of(input, varianceFloor_, net_->compute());
    inverseDeviations_ = series.inverseDeviations;
    net_->compute().run(
        op::Denormalize{forecast.floats(), inverseDeviations_.floats(), series.means.floats()},
        Rows::of(forecast));
    return forecast;
  }

  Array backward(Array gradient) override {
    net_->compute().run(op::Denormalize{gradient.floats(), inverseDeviations_.floats()},
                        Rows::of(gradient));
    return layer_.backward(std::move(gradient));
  }

private:
  NetworkContext* net_;
  float varianceFloor_;
  Linear layer_;
  Array inverseDeviations_;
};

}  // namespace

std::unique_ptr<StagedNetwork> makeMixer(NetworkContext& net, const MixerShape& shape) {
  auto network = std::make_unique<StagedNetwork>();
  const auto addLayers = [&](const std::vector<MixerLayerShape>& layers) {
    for (const MixerLayerShape& layer : layers) {
      network->add<Mixing>(net, layer.name + ".patch_mixer", shape, layer, true);
      network->add<Mixing>(net, layer.name + ".feature_mixer", shape, layer, false);
    }
  };
  network->add<PatchLinear>(net, std::string("backbone.encoder.patcher"), shape, shape.patchLength,
                            shape.width);
  addLayers(shape.encoder);
  if (shape.decoderWidth != shape.width) {
    network->add<PatchLinear>(net, std::string("decoder.adapter"), shape, shape.width,
                              shape.decoderWidth);
  }
  addLayers(shape.decoder);
  network->add<ForecastHead>(net, shape);
  return network;
}

}  // namespace taper
