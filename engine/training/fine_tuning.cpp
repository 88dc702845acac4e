#include "engine/training/fine_tuning.h"

#include <fmt/core.h>

#include "datasets/tensor/tensor_data.h"
#include "engine/memory/outlines.h"
#include "engine/models/model_data.h"
#include "engine/present/text.h"
#include "kernels/base/input_error.h"
#include "kernels/cpu/cpu_device.h"

namespace taper {
namespace {

PretrainedModel modelToTrain(const TrainSettings& settings, const Job& job) {
  if (settings.pretrained.empty()) {
    throw InputError("name the folder of the pretrained model to fine-tune");
  }
  PretrainedModel model = openPretrained(settings.pretrained, GeluForm::Configured, job);
  if (model.task() == ModelTask::Classes) {
    refuse(model.folder,
           "is a classifier, and Taper fine-tunes language models and forecasters. In Python, "
           "taper.apply trains any model under a recipe");
  }
  if (auto* transformer = std::get_if<TransformerShape>(&model.shape)) {
    transformer->setMode(settings.ffn);
  } else {
    std::get<MixerShape>(model.shape).mode = settings.ffn;
  }
  return model;
}

/// A training example starts at any token or row.
class FineTuningTask final : public Task {
public:
  FineTuningTask(const Path& data, const TrainSettings& settings, const Job& job)
      : model_(modelToTrain(settings, job)),
        data_(openModelData(model_, data,
                            {.context = settings.context,
                             .range = settings.range,
                             .columns = settings.columns,
                             .standardizeBy = settings.standardizeBy,
                             .readsVerbatim = settings.readsVerbatim},
                            job)),
        rank_(settings.loraRank) {
    constexpr std::size_t kThousandsHeldOut = 8;
    const IndexRange& range = data_->range;
    const std::size_t size = range.size();
    const std::size_t split = size * 9 / 10;
    const std::size_t needed = data_->context + std::max<std::size_t>(data_->horizon, 1);
    const char* noun = data_->isSeries() ? "row" : "token";
    // A text's last token is left out, since no token follows it to be predicted.
    heldOut_ =
        data_
            ->windowsIn({range.begin + split, range.end - (data_->isSeries() || size == 0 ? 0 : 1)})
            .thinnedTo(data_->windowsFor(kThousandsHeldOut));
    if (split < needed || heldOut_.starts.empty()) {
      refuse(data, fmt::format("has {}, too few to hold a tenth out: one example takes {}",
                               countText(size, noun), needed));
    }
    trainingExamples = split - needed + 1;
    heldOutExamples = heldOut_.starts.size();
    facts = {data.filename().string(),
             fmt::format("{} to train on and {} held out", countText(split, noun),
                         data_->textOf(heldOut_)),
             model_.title +
                 (rank_ > 0 ? fmt::format(" with LoRA of rank {}", rank_) : ", fine-tuned whole"),
             data_->isSeries() ? "Squared error (standardized)" : "Loss (nats per token)"};
    facts.notes = model_.notes;
    facts.notes.insert(facts.notes.end(), data_->notes.begin(), data_->notes.end());
    facts.notes.emplace_back(rank_ > 0 ? "The weights stay frozen in each recipe's format, in "
                                         "validation too. No dropout is applied."
                                       : "No dropout is applied.");
    outline = outlineOf();
    fingerprint = fingerprintOfInputs();
  }

  std::unique_ptr<Network> network(NetworkContext& net) const override {
    using enum Pretraining::Mode;
    return model_.network(net, rank_ > 0 ? Adapted : Trained, rank_, {});
  }

  Batch batchOf(std::span<const std::size_t> examples, bool heldOut,
                Compute& compute) const override {
    Sample sample{{examples.begin(), examples.end()}, data_->context};
    for (std::size_t& start : sample.starts) {
      start = heldOut ? heldOut_.starts[start] : data_->range.begin + start;
    }
    return data_->batchOf(sample, compute);
  }

  const PretrainedModel* pretrained() const override { return &model_; }

private:
  ModelOutline outlineOf() const {
    ModelOutline whole;
    if (const auto* transformer = std::get_if<TransformerShape>(&model_.shape)) {
      TransformerShape shape = *transformer;
      shape.context = data_->context;
      whole = transformerOutline(shape);
    } else {
      whole = mixerOutline(std::get<MixerShape>(model_.shape));
    }
    return {.enter = [whole, rank = rank_, columns = data_->columns](MemoryCounter& counter,
                                                                     std::size_t batch) {
      counter.adaptOnly(rank);
      whole.enter(counter, batch * columns);
    }};
  }

  /// Hashes the data's length, its held-out windows, and one of the model's tensors.
  std::uint32_t fingerprintOfInputs() const {
    const std::unique_ptr<Compute> compute = cpuDevice().compute();
    const Batch batch = data_->batchOf(heldOut_, *compute);
    const std::vector<float> weights = floatsOf(model_.weights->dataset().tensors.back(), {});
    return fingerprintOf(compute->read<std::uint32_t>(batch.input),
                         fingerprintOf(weights, trainingExamples));
  }

  PretrainedModel model_;
  std::unique_ptr<ModelData> data_;
  std::size_t rank_;
  Sample heldOut_;
};

}  // namespace

std::unique_ptr<Task> makeFineTuningTask(const Path& data, const TrainSettings& settings,
                                         const Job& job) {
  if (data.empty()) {
    throw InputError("fine-tuning needs a text, token ids in a .npy file, or a time series");
  }
  return std::make_unique<FineTuningTask>(data, settings, job);
}

}  // namespace taper
