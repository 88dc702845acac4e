#include "engine/training/task.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/core.h>

#include "datasets/open/open_dataset.h"
#include "datasets/training/text_corpus.h"
#include "engine/ffn/block_finder.h"
#include "engine/ffn/block_input.h"
#include "engine/ffn/matrices.h"
#include "engine/memory/outlines.h"
#include "engine/network/networks.h"
#include "engine/present/text.h"
#include "engine/training/fine_tuning.h"
#include "kernels/base/input_error.h"

namespace taper {
namespace {

/// Gathers `size` elements from `first + example * stride` on, for each example.
template <class Element>
std::vector<Element> gathered(const std::vector<Element>& all,
                              std::span<const std::size_t> examples, std::size_t first,
                              std::size_t stride, std::size_t size) {
  std::vector<Element> result(examples.size() * size);
  for (std::size_t index = 0; index < examples.size(); ++index) {
    std::copy_n(&all[first + examples[index] * stride], size, &result[index * size]);
  }
  return result;
}

std::string splitText(std::size_t training, std::size_t heldOut, std::string_view noun) {
  return fmt::format("{} to train on and {} held out", countText(training, noun),
                     countText(heldOut));
}

/// A training example starts at any character. Held-out examples do not overlap.
class TextTask final : public Task {
public:
  TextTask(const Path& data, const TrainSettings& settings)
      : corpus_(data.empty() ? generatedSums() : readTextCorpus(data)),
        shape_(settings.transformer(corpus_.vocabulary)),
        split_(corpus_.tokens.size() * 9 / 10) {
    if (settings.width % settings.heads != 0) {
      throw InputError(
          fmt::format("{} heads do not divide a width of {}", settings.heads, settings.width));
    }
    const std::size_t size = corpus_.tokens.size();
    facts = {data.empty() ? "generated sums (synthetic)" : data.filename().string(),
             splitText(split_, size - split_, "character"),
             fmt::format("{}-layer transformer of width {}", shape_.layers, shape_.width()),
             "Loss (nats per character)"};
    const Path name = data.empty() ? Path(facts.data) : data;
    if (size - split_ <= shape_.context) {
      refuse(name, fmt::format("has {}, too few: with a tenth held out, a context of {} needs {}",
                               countText(size, "character"), shape_.context,
                               countText(10 * shape_.context + 1)));
    }
    if (corpus_.vocabulary < 2) {
      refuse(name, "repeats one character, so there is nothing to learn");
    }
    outline = transformerOutline(shape_);
    trainingExamples = split_ - shape_.context;
    heldOutExamples = (size - split_ - 1) / shape_.context;
    fingerprint = fingerprintOf(corpus_.tokens);
  }

  std::unique_ptr<Network> network(NetworkContext& net, const Start& /*start*/) const override {
    return makeTransformer(net, shape_);
  }

  Batch batchOf(std::span<const std::size_t> examples, bool heldOut,
                Compute& compute) const override {
    const auto from = [&](std::size_t offset) {
      return compute.arrayOf(gathered(corpus_.tokens, examples, (heldOut ? split_ : 0) + offset,
                                      heldOut ? shape_.context : 1, shape_.context),
                             {examples.size(), shape_.context});
    };
    Batch batch;
    batch.input = from(0);
    batch.labels = from(1);
    return batch;
  }

private:
  TextCorpus corpus_;
  TransformerShape shape_;
  std::size_t split_;
};

class ImageTask final : public Task {
public:
  ImageTask(const Path& data, const TrainSettings& settings, const Job& job) {
    if (data.empty()) {
      throw InputError("the convolutional network needs labelled images, in a .csv or .npz file");
    }
    images_ = suffixOf(data) == ".npz" ? readImageArrays(data, job)
                                       : readImageCsv(data, settings.label, job);
    const std::size_t count = images_.labels.size();
    if (count < 10) {
      refuse(data, fmt::format("has {}, too few: it takes 10", countText(count, "image")));
    }
    fingerprint = fingerprintOf(images_.pixels, fingerprintOf(images_.labels));
    if (images_.heldOut == 0) {
      shuffle();
    }
    heldOutExamples = images_.heldOut > 0 ? images_.heldOut : count / 5;
    trainingExamples = count - heldOutExamples;
    standardize();
    shape_ = {images_.height,  images_.width,  images_.channels,     images_.classes,
              settings.layers, settings.width, settings.normMomentum};
    facts = {
        data.filename().string(),
        fmt::format("{}, of {}×{}×{} in {} classes",
                    splitText(trainingExamples, heldOutExamples, "image"), images_.height,
                    images_.width, images_.channels, images_.classes),
        fmt::format("{}-block residual network of {} channels", shape_.blocks, shape_.channels),
        "Loss (nats per image)", true};
    outline = convNetOutline(shape_);
  }

  std::unique_ptr<Network> network(NetworkContext& net, const Start& /*start*/) const override {
    return makeConvNet(net, shape_);
  }

  Batch batchOf(std::span<const std::size_t> examples, bool heldOut,
                Compute& compute) const override {
    const std::size_t first = heldOut ? trainingExamples : 0;
    const std::size_t size = images_.imageSize();
    Batch batch;
    batch.input =
        compute.arrayOf(gathered(images_.pixels, examples, first * size, size, size),
                        {examples.size() * images_.height * images_.width, images_.channels});
    batch.labels =
        compute.arrayOf(gathered(images_.labels, examples, first, 1, 1), {examples.size()});
    return batch;
  }

private:
  /// Shuffles the images, as files are often sorted by class. Every seed gets the same order.
  void shuffle() {
    std::vector<std::size_t> order(images_.labels.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [](std::size_t index) { return mixBits(index + 1); });
    images_.pixels = gathered(images_.pixels, order, 0, images_.imageSize(), images_.imageSize());
    images_.labels = gathered(images_.labels, order, 0, 1, 1);
  }

  void standardize() {
    const std::span<const float> seen(images_.pixels.data(),
                                      trainingExamples * images_.imageSize());
    const auto [mean, deviation] = momentsOf(seen);
    for (float& pixel : images_.pixels) {
      pixel = narrowToFloat((pixel - mean) / deviation);
    }
  }

  LabelledImages images_;
  ConvNetShape shape_;
};

/// Trains a new FFN block to reproduce a loaded block's outputs on some activations.
class BlockTask final : public Task {
public:
  BlockTask(const Path& data, const TrainSettings& settings, Device& device, const Job& job) {
    constexpr std::size_t kMostTokens = 8192;
    const Dataset dataset = data.empty() ? Dataset() : openDataset({{data}}, job);
    const Block block(
        dataset, data.empty() ? shapeNamed(settings.block.empty() ? "128x512" : settings.block)
                              : blockNamed(dataset, settings.block.empty() ? "0" : settings.block));
    const BlockInput input(dataset, settings.input, block, job);
    const std::size_t tokens =
        input.name().empty() ? kMostTokens : std::min(input.tokens(), kMostTokens);
    if (tokens < 10) {
      refuse(input.name(), fmt::format("has {}, too few: it takes 10", countText(tokens, "token")));
    }
    const FfnLayers<FloatMatrix> layers = floatLayers(block, job);
    const BlockShape& sizes = block.shape();
    shape_ = {sizes.width,
              sizes.hidden,
              sizes.outputs,
              sizes.kind,
              !layers.up.bias.empty() || !layers.down.bias.empty(),
              settings.ffn};
    inputs_ = input.values(tokens, job);
    targets_.resize(tokens * shape_.outputs);
    device.denseFfn(layers, {})->run(inputs_, targets_, job);

    const double squares =
        std::inner_product(targets_.begin(), targets_.end(), targets_.begin(), 0.0);
    lossUnit = static_cast<float>(squares / static_cast<double>(targets_.size()));
    if (!std::isnormal(lossUnit)) {
      refuse(block.title(),
             "its outputs are all zero, or not all finite, so they cannot be fitted");
    }
    heldOutExamples = tokens / 10;
    trainingExamples = tokens - heldOutExamples;
    fingerprint = fingerprintOf(inputs_, fingerprintOf(layers.down.weights.values));
    facts = {block.title() + ", " + input.description(),
             splitText(trainingExamples, heldOutExamples, "token"), sizes.text() + " block",
             "Squared error (share of the target's)"};
    outline = blockOutline(shape_);
  }

  std::unique_ptr<Network> network(NetworkContext& net, const Start& /*start*/) const override {
    return makeBlockNetwork(net, shape_);
  }

  Batch batchOf(std::span<const std::size_t> examples, bool heldOut,
                Compute& compute) const override {
    const auto rowsOf = [&](const std::vector<float>& all, std::size_t width) {
      return compute.arrayOf(
          gathered(all, examples, heldOut ? trainingExamples * width : 0, width, width),
          {examples.size(), width});
    };
    Batch batch;
    batch.input = rowsOf(inputs_, shape_.width);
    batch.targets = rowsOf(targets_, shape_.outputs);
    return batch;
  }

private:
  FeedForwardShape shape_;
  std::vector<float> inputs_;
  std::vector<float> targets_;
};

}  // namespace

std::vector<Start> Task::startsFor(const std::vector<Recipe>& recipes, Device& /*device*/,
                                   const Job& /*job*/) const {
  std::vector<Start> starts;
  for (const Recipe& recipe : recipes) {
    if (const StepKind* kind = recipe.firstStepKind()) {
      throw InputError(
          fmt::format("recipe {}: only a pretrained model trains with {}, whose numbers suit one "
                      "set of weights",
                      recipe.name, kind->key));
    }
    starts.push_back({recipe});
  }
  return starts;
}

std::unique_ptr<Task> makeTask(const Path& data, const TrainSettings& settings, Device& device,
                               const Job& job) {
  switch (settings.model) {
    case ModelKind::ConvNet:
      return std::make_unique<ImageTask>(data, settings, job);
    case ModelKind::Ffn:
      return std::make_unique<BlockTask>(data, settings, device, job);
    case ModelKind::Pretrained:
      return makeFineTuningTask(data, settings, device, job);
    case ModelKind::Transformer:
      break;
  }
  return std::make_unique<TextTask>(data, settings);
}

}  // namespace taper
