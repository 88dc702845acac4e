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

void enterResNet(MemoryCounter& counter, const ResNetShape& shape, std::size_t batch) {
  constexpr std::size_t kSide = 224;
  constexpr std::array kUnits{".first", ".second", ".third"};
  ImageCounter images(counter, batch, false);
  const auto convolve = [&images](const std::string& name, const ResNetShape::Convolution& own,
                                  bool sharesInput = false) {
    return images.convolve(name, own.windows(kSide, kSide), own.outputs, sharesInput);
  };
  counter.startLayer();
  const Extents pooled = convolve("stem", shape.stem());
  // As in PyTorch, max pooling saves its input, and a 64-bit index per output.
  Extents stream = images.pixelsOf(kSide / 4, kSide / 4, shape.stemWidth);
  counter.save(counter.values(pooled, counter.savedSize()) +
               counter.values(stream, sizeof(std::int64_t)));

  for (const ResNetShape::Block& block : shape.blocks()) {
    const std::string name = fmt::format("layer{}.{}", block.stage + 1, block.index);
    images.startBlock(name + ".first", stream);
    if (block.shortcut) {
      convolve(name + ".downsample", *block.shortcut, true);
    }
    for (std::size_t unit = 0; unit < block.path.size(); ++unit) {
      stream = convolve(name + kUnits.at(unit), block.path[unit]);
      images.relu(stream);
    }
  }
  images.classify(shape.widths.back(), shape.classes);
}

}  // namespace

ModelOutline convNetOutline(const ConvNetShape& shape) {
  return {.enter = [shape](MemoryCounter& counter, std::size_t batch) {
    enterConvNet(counter, shape, batch);
  }};
}

ModelOutline resNetOutline(const ResNetShape& shape) {
  return {.enter = [shape](MemoryCounter& counter, std::size_t batch) {
    enterResNet(counter, shape, batch);
  }};
}

}  // namespace taper
