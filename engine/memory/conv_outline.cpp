#include <fmt/core.h>

#include "engine/memory/outlines.h"

namespace taper {
namespace {

/// Enters the layers of an image model in a counter, and follows the images' size.
class ImageCounter {
public:
  /// With `unfolds`, convolutions work as the trainer's do, on a matrix of all their windows.
  ImageCounter(MemoryCounter& counter, std::size_t batch, bool unfolds)
      : counter_(&counter), batch_(batch), unfolds_(unfolds) {}

  Extents pixelsOf(std::size_t height, std::size_t width, std::size_t channels) const {
    return {batch_ * height * width, channels};
  }

  /// Enters a convolution and its batch normalization. Returns the extents of its output.
  Extents convolve(const std::string& name, const op::Windows& windows, std::size_t channels,
                   bool sharesInput = false) {
    const std::string layer = name + ".conv";
    const SiteId site = SiteId::of(layer, Role::Activation);
    const OperandPlan plan = counter_->planOf(site);
    const Extents input = pixelsOf(windows.height, windows.width, windows.channels);
    const Extents patches = pixelsOf(windows.down(), windows.across(), windows.size());
    const Extents output = pixelsOf(windows.down(), windows.across(), channels);
    counter_->weights(layer, {channels, windows.size()});
    counter_->parameters(2 * channels);
    if (!sharesInput) {
      counter_->save(counter_->operand(site, unfolds_ && !plan.hasOneScale() ? patches : input));
    }
    counter_->save(counter_->values(output, counter_->savedSize()));

    // The backward pass holds the gradients of the skip connection and the input, the output's
    // codes, and the windows' gradient. What batch normalization saved is free by then.
    const double ofOutput = counter_->operand(SiteId::of(layer, Role::OutputGradient), output);
    counter_->work(counter_->values(output, kFloatSize) + counter_->values(input, kFloatSize) +
                   ofOutput + (unfolds_ ? counter_->values(patches, kFloatSize) : 0) -
                   counter_->values(output, counter_->savedSize()));
    if (unfolds_ && !plan.hasOneScale()) {
      // The forward pass quantizes the windows from FP32 while it holds the skip connection.
      counter_->work(counter_->values(patches, kFloatSize) +
                     static_cast<double>(plan.bytes(patches, Summed::Columns)) +
                     2 * counter_->values(input, kFloatSize) -
                     counter_->values(output, counter_->savedSize()));
    }
    return output;
  }

  void relu(const Extents& pixels) { counter_->save(counter_->values(pixels, 1) / 8); }

  void startBlock(const std::string& firstUnit, const Extents& input) {
    counter_->startLayer();
    counter_->sendToStage(SiteId::of(firstUnit + ".conv", Role::OutputGradient), input);
  }

  void classify(std::size_t channels, std::size_t classes) {
    counter_->startLayer();
    counter_->weights("head", {classes, channels}, SiteKind::HighPrecision);
    counter_->parameters(classes);
    counter_->save(counter_->operand(SiteId::of("head", Role::Activation, SiteKind::HighPrecision),
                                     {batch_, channels}));
  }

private:
  MemoryCounter* counter_;
  std::size_t batch_;
  bool unfolds_;
};

void enterConvNet(MemoryCounter& counter, const ConvNetShape& shape, std::size_t batch) {
  ImageCounter images(counter, batch, true);
  counter.startLayer();
  const Extents pixels = images.convolve("stem", shape.stem(), shape.channels);
  images.relu(pixels);
  for (std::size_t block = 0; block < shape.blocks; ++block) {
    const std::string name = "blocks." + std::to_string(block);
    images.startBlock(name + ".first", pixels);
    for (const char* unit : {".first", ".second"}) {
      images.relu(images.convolve(name + unit, shape.inner(), shape.channels));
    }
  }
  images.classify(shape.channels, shape.classes);
}

void enterResnet50(MemoryCounter& counter, std::size_t batch) {
  constexpr std::array<std::size_t, 4> kBlocksByStage{3, 4, 6, 3};

  ImageCounter images(counter, batch, false);
  counter.startLayer();
  const Extents pooled = images.convolve("stem", {224, 224, 3, 7, 2}, 64);
  std::size_t side = 56;
  std::size_t channels = 64;
  // As in PyTorch, max pooling saves its input, and a 64-bit index per output.
  counter.save(counter.values(pooled, counter.savedSize()) +
               counter.values(images.pixelsOf(side, side, channels), sizeof(std::int64_t)));

  for (std::size_t stage = 0; stage < kBlocksByStage.size(); ++stage) {
    const std::size_t narrow = std::size_t{64} << stage;
    for (std::size_t block = 0; block < kBlocksByStage.at(stage); ++block) {
      const std::string name = fmt::format("layer{}.{}", stage + 1, block);
      const std::size_t stride = stage > 0 && block == 0 ? 2 : 1;
      images.startBlock(name + ".first", images.pixelsOf(side, side, channels));
      if (block == 0) {
        images.convolve(name + ".downsample", {side, side, channels, 1, stride}, 4 * narrow, true);
      }
      images.relu(images.convolve(name + ".first", {side, side, channels, 1}, narrow));
      images.relu(images.convolve(name + ".second", {side, side, narrow, 3, stride}, narrow));
      side /= stride;
      channels = 4 * narrow;
      images.relu(images.convolve(name + ".third", {side, side, narrow, 1}, channels));
    }
  }
  images.classify(channels, 1000);
}

}  // namespace

ModelOutline convNetOutline(const ConvNetShape& shape) {
  return {.enter = [shape](MemoryCounter& counter, std::size_t batch) {
    enterConvNet(counter, shape, batch);
  }};
}

ModelOutline resnet50Outline() {
  return {"ResNet-50 on 224×224 images", enterResnet50};
}

}  // namespace taper
