#include <fmt/core.h>

#include "engine/network/head.h"
#include "engine/network/image_layers.h"
#include "engine/network/networks.h"
#include "engine/network/norms.h"

namespace taper {
namespace {

using ResNetConvolution = ResNetShape::Convolution;

/// A convolution and its batch normalization. A window's values are in the order of the
/// checkpoint's weights, channel by channel, so that a block of scales covers the same values as in
/// the file.
class NormalizedConvolution {
public:
  NormalizedConvolution(NetworkContext& net, const std::string& name,
                        const ResNetConvolution& shape, float momentum)
      : net_(&net),
        shape_(shape),
        linear_(net, name + ".convolution",
                {shape.kernel * shape.kernel * shape.inputs, shape.outputs}),
        norm_(net, name + ".normalization", shape.outputs, momentum) {}

  op::Windows windowsFor(const Extents& input, std::size_t channels) const {
    return shape_.windows(input.rows, input.columns / channels);
  }
  std::size_t outputs() const { return shape_.outputs; }

  Array forward(Array images, const op::Windows& windows) {
    windows_ = windows;
    if (windows.kernel > 1 || windows.stride > 1) {
      images = unfolded(net_->compute(), images, windows);
      images = net_->transposed(images.inRowsOf(windows.channels), taps()).inRowsOf(windows.size());
    }
    const Array out = linear_.forward({std::move(images)});
    norm_.forward(out);
    return out;
  }

  /// Overwrites `gradient`, and returns that of the images.
  Array backward(const Array& gradient) {
    norm_.backward(gradient);
    const Array patches =
        net_->transposed(linear_.backward(gradient).inRowsOf(taps()), windows_.channels);
    const std::size_t images = gradient.extents.rows / (windows_.down() * windows_.across());
    const Array total = net_->zeros({images * windows_.height * windows_.width, windows_.channels});
    net_->compute().run(op::Fold{patches.floats(), windows_, total.floats()}, Rows::of(total));
    return total;
  }

private:
  std::size_t taps() const { return shape_.kernel * shape_.kernel; }

  NetworkContext* net_;
  ResNetConvolution shape_;
  Linear linear_;
  BatchNorm norm_;
  op::Windows windows_;
};

std::size_t placesOf(const op::Windows& windows, const Extents& input) {
  return input.matrices * windows.down() * windows.across();
}

/// The first convolution, and max pooling.
class Stem final : public Stage {
public:
  Stem(NetworkContext& net, const ResNetShape& shape)
      : net_(&net),
        channels_(shape.channels),
        pooling_(shape.pooling()),
        convolution_(net, "resnet.embedder.embedder", shape.stem(), shape.momentum),
        relu_(net) {}

  // Zeros can pad the pooling's windows, since no value is negative after ReLU.
  Array forward(const Array& input, Array stream) override {
    stream = relu_.forward(convolution_.forward(input.inRowsOf(channels_),
                                                convolution_.windowsFor(input.extents, channels_)));
    windows_ = poolingFor(input.extents);
    const Array patches = unfolded(net_->compute(), stream, windows_);
    const Array pooled = net_->compute().array({patches.extents.rows, windows_.channels});
    net_->compute().run(op::MaxPool{patches.floats(), pooled.floats()}, Rows::of(pooled));
    patches_ = net_->saves() ? patches : Array();
    pixels_ = stream.extents;
    return pooled;
  }

  Array backward(Array gradient) override {
    const Array patches = std::exchange(patches_, {});
    const Array total = net_->zeros(pixels_);
    net_->compute().run(op::MaxPoolBack{patches.floats(), gradient.floats()}, Rows::of(gradient));
    net_->compute().run(op::Fold{patches.floats(), windows_, total.floats()}, Rows::of(total));
    relu_.backward(total);
    convolution_.backward(total);
    return {};
  }

  std::size_t workingValues(const Extents& input) const override {
    const op::Windows windows = convolution_.windowsFor(input, channels_);
    return 4 * placesOf(windows, input) * std::max(windows.size(), convolution_.outputs());
  }
  std::size_t streamValues(const Extents& input) const override {
    return placesOf(poolingFor(input), input) * pooling_.outputs;
  }

private:
  op::Windows poolingFor(const Extents& input) const {
    return pooling_.windows(input.rows, input.columns / channels_);
  }

  NetworkContext* net_;
  std::size_t channels_;
  ResNetConvolution pooling_;
  NormalizedConvolution convolution_;
  Relus relu_;
  op::Windows windows_;
  Extents pixels_;
  Array patches_;
};

class ResidualBlock final : public Stage {
public:
  ResidualBlock(NetworkContext& net, const ResNetShape::Block& block, const ResNetShape& shape)
      : net_(&net), channels_(shape.channels), relus_(net) {
    const std::string name = block.name();
    for (const ResNetConvolution& convolution : block.path) {
      path_.emplace_back(net, fmt::format("{}.layer.{}", name, path_.size()), convolution,
                         shape.momentum);
    }
    if (block.shortcut) {
      shortcut_.emplace(net, name + ".shortcut", *block.shortcut, shape.momentum);
    }
  }

  Array forward(const Array& input, Array stream) override {
    Array values = stream;
    for (NormalizedConvolution& own : path_) {
      values = own.forward(&own == path_.data() ? values : relus_.forward(values),
                           own.windowsFor(input.extents, channels_));
    }
    net_->add(values, shortcut_ ? shortcut_->forward(
                                      stream, shortcut_->windowsFor(input.extents, channels_))
                                : stream);
    return relus_.forward(values);
  }

  Array backward(Array gradient) override {
    relus_.backward(gradient);
    Array ofPath = net_->write({gradient}, kFloatSize);
    for (NormalizedConvolution& own : std::views::reverse(path_)) {
      ofPath = own.backward(ofPath);
      if (&own != path_.data()) {
        relus_.backward(ofPath);
      }
    }
    net_->add(ofPath, shortcut_ ? shortcut_->backward(gradient) : gradient);
    return ofPath;
  }

  std::size_t workingValues(const Extents& input) const override {
    std::size_t values = 3 * streamValues(input);
    for (const NormalizedConvolution& own : path_) {
      const op::Windows windows = own.windowsFor(input, channels_);
      values += 3 * placesOf(windows, input) * windows.size();
    }
    return values;
  }
  std::size_t streamValues(const Extents& input) const override {
    return placesOf(path_.back().windowsFor(input, channels_), input) * path_.back().outputs();
  }

private:
  NetworkContext* net_;
  std::size_t channels_;  ///< The channels of the network's input.
  std::vector<NormalizedConvolution> path_;
  std::optional<NormalizedConvolution> shortcut_;
  Relus relus_;
};

class AveragePooling final : public Stage {
public:
  AveragePooling(NetworkContext& net, std::size_t width)
      : compute_(&net.compute()), width_(width) {}

  Array forward(const Array& input, Array stream) override {
    pixels_ = stream.extents.rows / input.extents.matrices;
    return meanOfPixels(*compute_, stream, pixels_);
  }
  Array backward(Array gradient) override { return meanOfPixelsBack(*compute_, gradient, pixels_); }
  std::size_t workingValues(const Extents& input) const override { return streamValues(input); }
  std::size_t streamValues(const Extents& input) const override { return input.matrices * width_; }

private:
  Compute* compute_;
  std::size_t width_;
  std::size_t pixels_ = 0;
};

}  // namespace

std::string ResNetShape::Block::name() const {
  return fmt::format("resnet.encoder.stages.{}.layers.{}", stage, index);
}

std::vector<ResNetShape::Block> ResNetShape::blocks() const {
  std::vector<Block> all;
  std::size_t inputs = stemWidth;
  std::size_t shrink = 4;
  for (std::size_t stage = 0; stage < widths.size(); ++stage) {
    for (std::size_t index = 0; index < depths[stage]; ++index) {
      const std::size_t outputs = widths[stage];
      const std::size_t stride = index == 0 && (stage > 0 || shrinksInFirstStage) ? 2 : 1;
      const std::size_t narrow = outputs / 4;
      Block& block = all.emplace_back(Block{stage, index});
      if (inputs != outputs || stride > 1) {
        block.shortcut = {inputs, outputs, 1, stride, shrink};
      }
      if (hasBottlenecks) {
        block.path = {{inputs, narrow, 1, 1, shrink},
                      {narrow, narrow, 3, stride, shrink},
                      {narrow, outputs, 1, 1, shrink * stride}};
      } else {
        block.path = {{inputs, outputs, 3, stride, shrink},
                      {outputs, outputs, 3, 1, shrink * stride}};
      }
      inputs = outputs;
      shrink *= stride;
    }
  }
  return all;
}

std::unique_ptr<StagedNetwork> makeResNet(NetworkContext& net, const ResNetShape& shape) {
  auto network = std::make_unique<StagedNetwork>();
  network->add<Stem>(net, shape);
  for (const ResNetShape::Block& block : shape.blocks()) {
    network->add<ResidualBlock>(net, block, shape);
  }
  network->add<AveragePooling>(net, shape.widths.back());
  network->add<Head>(
      net, std::string("classifier.1"),
      LinearShape{.inputs = shape.widths.back(), .outputs = shape.classes, .biased = true}, false);
  return network;
}

}  // namespace taper
