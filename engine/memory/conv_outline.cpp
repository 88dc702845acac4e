#include <fmt/core.h>

#include "engine/memory/outlines.h"

namespace taper {
namespace {

/// Enters the layers of an image model in a counter, and follows the images' size.
class ImageCounter {
public:
  /// Whether convolutions work on a matrix of all their windows, and when they save that.
  enum class Windows : std::uint8_t { Never, SavedUnderBlockScales, Saved };

  ImageCounter(MemoryCounter& counter, std::size_t batch, Windows windows)
      : counter_(&counter), batch_(batch), windows_(windows) {}

  Extents pixelsOf(std::size_t height, std::size_t width, std::size_t channels) const {
    return {batch_ * height * width, channels};
  }

  /// Enters a convolution and its batch normalization. Returns the extents of its output.
  Extents convolve(const std::string& layer, const op::Windows& windows, std::size_t channels,
                   bool sharesInput = false) {
    const SiteId site = SiteId::of(layer, Role::Activation);
    const OperandPlan plan = counter_->planOf(site);
    const Extents input = pixelsOf(windows.height, windows.width, windows.channels);
    const Extents patches = pixelsOf(windows.down(), windows.across(), windows.size());
    const Extents output = pixelsOf(windows.down(), windows.across(), channels);
    counter_->weights(layer, {channels, windows.size()});
    counter_->parameters(2 * channels);
    const bool unfolds = windows_ != Windows::Never;
    const bool savesPatches = windows_ == Windows::Saved || (unfolds && !plan.hasOneScale());
    if (unfolds || !sharesInput) {
      counter_->saveInput(site, savesPatches ? patches : input, sharesInput && windows.stride == 1);
    }
    counter_->save(counter_->values(output, counter_->savedSize()));

    // The backward pass holds the gradients of the skip connection and the input, the output's
    // codes, and the windows' gradient. What batch normalization saved is free by then.
    const double ofOutput = counter_->operand(SiteId::of(layer, Role::OutputGradient), output);
    counter_->work(counter_->values(output, kFloatSize) + counter_->values(input, kFloatSize) +
                   ofOutput + (unfolds ? counter_->values(patches, kFloatSize) : 0) -
                   counter_->values(output, counter_->savedSize()));
    if (savesPatches) {
      // The forward pass quantizes the windows from FP32 while it holds the skip connection.
      counter_->work(counter_->values(patches, kFloatSize) + counter_->packing(site, patches) +
                     static_cast<double>(plan.bytes(patches, Summed::Columns)) +
                     2 * counter_->values(input, kFloatSize) -
                     counter_->values(output, counter_->savedSize()));
    }
    return output;
  }

  void relu(const Extents& pixels) { counter_->save(counter_->values(pixels, 1) / 8); }

  void startBlock(const std::string& firstLayer, const Extents& input) {
    counter_->startLayer();
    counter_->sendToStage(SiteId::of(firstLayer, Role::OutputGradient), input);
  }

  void classify(const std::string& layer, std::size_t channels, std::size_t classes) {
    counter_->startLayer();
    counter_->weights(layer, {classes, channels}, SiteKind::HighPrecision);
    counter_->parameters(classes);
    counter_->save(counter_->operand(SiteId::of(layer, Role::Activation, SiteKind::HighPrecision),
                                     {batch_, channels}));
  }

private:
  MemoryCounter* counter_;
  std::size_t batch_;
  Windows windows_;
};

void enterConvNet(MemoryCounter& counter, const ConvNetShape& shape, std::size_t batch) {
  ImageCounter images(counter, batch, ImageCounter::Windows::SavedUnderBlockScales);
  counter.startLayer();
  const Extents pixels = images.convolve("stem.conv", shape.stem(), shape.channels);
  images.relu(pixels);
  for (std::size_t block = 0; block < shape.blocks; ++block) {
    const std::string name = "blocks." + std::to_string(block);
    images.startBlock(name + ".first.conv", pixels);
    for (const char* unit : {".first.conv", ".second.conv"}) {
      images.relu(images.convolve(name + unit, shape.inner(), shape.channels));
    }
  }
  images.classify("head", shape.channels, shape.classes);
}

/// Returns the name of one of a block's convolutions, or without `unit`, of its shortcut's.
std::string convolutionName(const ResNetShape::Block& block, std::optional<std::size_t> unit,
                            bool isOwn) {
  constexpr std::array kUnits{"first", "second", "third"};
  if (isOwn) {
    return block.name() + (unit ? fmt::format(".layer.{}", *unit) : ".shortcut") + ".convolution";
  }
  return fmt::format("layer{}.{}.{}.conv", block.stage + 1, block.index,
                     unit ? kUnits.at(*unit) : "downsample");
}

void enterResNet(MemoryCounter& counter, const ResNetShape& shape, const ResNetRun& run,
                 std::size_t batch) {
  ImageCounter images(counter, batch,
                      run.unfolds ? ImageCounter::Windows::Saved : ImageCounter::Windows::Never);
  const auto convolve = [&](const std::string& layer, const ResNetShape::Convolution& own,
                            bool sharesInput = false) {
    return images.convolve(layer, own.windows(run.height, run.width), own.outputs, sharesInput);
  };
  counter.startLayer();
  const Extents pooled = convolve(
      run.hasOwnNames ? "resnet.embedder.embedder.convolution" : "stem.conv", shape.stem());
  const op::Windows pooling = shape.pooling().windows(run.height, run.width);
  Extents stream = images.pixelsOf(pooling.down(), pooling.across(), shape.stemWidth);
  if (run.unfolds) {
    images.relu(pooled);
    counter.save(counter.values({stream.rows, pooling.size()}, kFloatSize));
  } else {
    // As in PyTorch, max pooling saves its input, and a 64-bit index per output.
    counter.save(counter.values(pooled, counter.savedSize()) +
                 counter.values(stream, sizeof(std::int64_t)));
  }

  for (const ResNetShape::Block& block : shape.blocks()) {
    images.startBlock(convolutionName(block, 0, run.hasOwnNames), stream);
    if (block.shortcut) {
      convolve(convolutionName(block, std::nullopt, run.hasOwnNames), *block.shortcut, true);
    }
    for (std::size_t unit = 0; unit < block.path.size(); ++unit) {
      stream = convolve(convolutionName(block, unit, run.hasOwnNames), block.path[unit]);
      images.relu(stream);
    }
  }
  images.classify(run.hasOwnNames ? "classifier.1" : "head", shape.widths.back(), shape.classes);
}

}  // namespace

ModelOutline convNetOutline(const ConvNetShape& shape) {
  return {.enter = [shape](MemoryCounter& counter, std::size_t batch) {
    enterConvNet(counter, shape, batch);
  }};
}

ModelOutline resNetOutline(const ResNetShape& shape, const ResNetRun& run) {
  return {.enter = [shape, run](MemoryCounter& counter, std::size_t batch) {
    enterResNet(counter, shape, run, batch);
  }};
}

}  // namespace taper
