#include "engine/training/fine_tuning.h"

#include <numeric>

#include <fmt/core.h>

#include "datasets/tensor/tensor_data.h"
#include "engine/calibration/fitting.h"
#include "engine/memory/footprint.h"
#include "engine/memory/outlines.h"
#include "engine/models/model_data.h"
#include "engine/present/text.h"
#include "engine/recipe/presets.h"
#include "engine/training/gptq_start.h"
#include "kernels/base/input_error.h"
#include "kernels/cpu/cpu_device.h"

namespace taper {
namespace {

PretrainedModel modelToTrain(const TrainSettings& settings, const Job& job) {
  if (settings.pretrained.empty()) {
    throw InputError("name the folder of the pretrained model to fine-tune");
  }
  if (settings.distills && settings.loraRank > 0) {
    throw InputError(
        "distilling trains the rounded weights themselves, so it takes no LoRA: rounding would "
        "lose what adapters learn");
  }
  PretrainedModel model = openPretrained(settings.pretrained, GeluForm::Configured, job);
  if (auto* transformer = std::get_if<TransformerShape>(&model.shape)) {
    transformer->setMode(settings.ffn);
  } else if (auto* mixer = std::get_if<MixerShape>(&model.shape)) {
    mixer->mode = settings.ffn;
  } else if (!settings.distills) {
    // A distilled model must match the original, whose statistics are the running ones.
    std::get<ResNetShape>(model.shape).momentum = settings.normMomentum;
  }
  return model;
}

/// A classifier's context only says where its texts are cut, so its own limit may lower that.
std::size_t contextOf(const PretrainedModel& model, const TrainSettings& settings) {
  if (model.takesImages()) {
    return 0;
  }
  return model.task() == ModelTask::Classes
             ? std::min(settings.context, std::get<TransformerShape>(model.shape).context)
             : settings.context;
}

/// The original model in FP32, whose outputs a distilled one learns.
class Teacher {
public:
  /// The weights are loaded at the first use, by when it is known that the runs fit.
  Teacher(const PretrainedModel& model, Device& device, const Job& job)
      : net_(device.compute(), 0),
        network_(model.network(net_, Pretraining::Mode::Streamed, 0, job)) {}

  Array outputsOn(const ModelData& data, const Sample& sample, Compute& student) {
    if (net_.streams()) {
      net_.holdAll({});
    }
    Batch batch = data.batchOf(sample, net_.compute());
    net_.sites().begin({.kind = Pass::Kind::Validation, .attentionMask = batch.attentionMask});
    const Array outputs = network_->forward(std::move(batch.input));
    return student.arrayOf(net_.compute().read(outputs), outputs.extents);
  }

private:
  NetworkContext net_;
  std::unique_ptr<Network> network_;
};

/// A training example starts at any token or row, or is one of a classifier's examples.
class FineTuningTask final : public Task {
public:
  FineTuningTask(const Path& data, const TrainSettings& settings, Device& device, const Job& job)
      : model_(modelToTrain(settings, job)),
        setup_{settings.pretrained,
               data,
               {.context = contextOf(model_, settings),
                .range = settings.range,
                .columns = settings.columns,
                .standardizeBy = settings.standardizeBy,
                .readsVerbatim = settings.readsVerbatim}},
        data_(openModelData(model_, data, setup_.settings, job)),
        rank_(settings.loraRank),
        teacher_(settings.distills ? std::make_unique<Teacher>(model_, device, job) : nullptr) {
    if (!data_->hasLabels && !teacher_) {
      refuse(data, "has no labels to learn. Distilling needs none");
    }
    const std::size_t split = data_->hasExamples() ? splitExamples() : splitSequence();
    heldOutExamples = heldOut_.starts.size();
    describe(fmt::format("{} to train on and {} held out", countText(split, unitName()),
                         data_->textOf(heldOut_)));
    outline = outlineOf();
    fingerprint = fingerprintOfInputs();
    if (teacher_) {
      const Footprint plain = footprintOf(outline, recipeNamed("fp32"), settings.batch, {});
      sharedBytes = static_cast<std::size_t>(plain.parameters * kFloatSize + plain.working);
    }
  }

  std::vector<Start> startsFor(const std::vector<Recipe>& recipes, Device& device,
                               const Job& job) const override {
    std::vector<Start> starts;
    std::optional<LoadedModel> loaded;
    for (const Recipe& recipe : recipes) {
      if (recipe.firstStepKind() == nullptr) {
        starts.push_back({recipe});
        continue;
      }
      LoadedModel& model =
          loaded ? *loaded : loaded.emplace(setup_, device, job, LoadedModel::Purpose::OnePass);
      const Recipe fitted = fittedRecipes(model, {recipe}, job).front();
      starts.push_back({fitted, gptqStartOf(model, fitted)});
    }
    return starts;
  }

  std::unique_ptr<Network> network(NetworkContext& net, const Start& start) const override {
    using enum Pretraining::Mode;
    return model_.network(net, rank_ > 0 ? Adapted : Trained, rank_, {}, start.weights);
  }

  Batch batchOf(std::span<const std::size_t> examples, bool heldOut,
                Compute& compute) const override {
    Sample sample{{examples.begin(), examples.end()}, data_->context};
    for (std::size_t& start : sample.starts) {
      start = heldOut ? heldOut_.starts[start]
                      : (shuffled_.empty() ? data_->range.begin + start : shuffled_[start]);
    }
    Batch batch = data_->batchOf(sample, compute);
    if (teacher_) {
      batch.targets = teacher_->outputsOn(*data_, sample, compute);
    }
    return batch;
  }

  const PretrainedModel* pretrained() const override { return &model_; }

private:
  static constexpr std::size_t kThousandsHeldOut = 8;

  const char* unitName() const {
    return data_->hasExamples() ? "example" : (data_->isSeries() ? "row" : "token");
  }

  /// Holds the last tenth of a text or a series out, and returns the length of the rest.
  std::size_t splitSequence() {
    const IndexRange& range = data_->range;
    const std::size_t size = range.size();
    const std::size_t split = size * 9 / 10;
    const std::size_t needed = data_->context + std::max<std::size_t>(data_->horizon, 1);
    // A text's last token is left out, since no token follows it to be predicted.
    const std::size_t end = range.end - (data_->isSeries() || size == 0 ? 0 : 1);
    heldOut_ = data_->windowsIn({range.begin + split, end})
                   .thinnedTo(data_->windowsFor(kThousandsHeldOut));
    if (split < needed || heldOut_.starts.empty()) {
      refuse(setup_.data, fmt::format("has {}, too few to hold a tenth out: one example takes {}",
                                      countText(size, unitName()), needed));
    }
    trainingExamples = split - needed + 1;
    return split;
  }

  /// Holds a fixed random tenth out, as files are often sorted by class.
  std::size_t splitExamples() {
    const std::size_t size = data_->range.size();
    if (size < 2) {
      refuse(setup_.data,
             fmt::format("has {}, too few to hold one out", countText(size, "example")));
    }
    shuffled_.resize(size);
    std::iota(shuffled_.begin(), shuffled_.end(), data_->range.begin);
    std::ranges::sort(shuffled_, {}, [](std::size_t index) { return mixBits(index + 1); });
    trainingExamples = size * 9 / 10;
    heldOut_ = {{shuffled_.data() + trainingExamples, shuffled_.data() + size}, data_->context};
    return trainingExamples;
  }

  void describe(std::string split) {
    const std::string how = rank_ > 0 ? fmt::format(" with LoRA of rank {}", rank_)
                                      : (teacher_ ? ", distilled" : ", fine-tuned whole");
    const std::string loss =
        fmt::format("{} (nats per {})", teacher_ ? "KL from the original" : "Loss", unitName());
    facts = {setup_.data.filename().string(), std::move(split), model_.title + how,
             data_->isSeries() ? "Squared error (standardized)" : loss,
             data_->hasExamples() && !teacher_};
    facts.notes = model_.notes;
    facts.notes.insert(facts.notes.end(), data_->notes.begin(), data_->notes.end());
    if (teacher_) {
      facts.notes.emplace_back(
          "Each model learns the original's outputs. Its forward pass rounds as an evaluation "
          "does, in validation too, and its gradients are not quantized.");
    }
    facts.notes.emplace_back(rank_ > 0 ? "The weights stay frozen in each recipe's format, in "
                                         "validation too. No dropout is applied."
                                       : "No dropout is applied.");
  }

  ModelOutline outlineOf() const {
    ModelOutline whole;
    if (const auto* transformer = std::get_if<TransformerShape>(&model_.shape)) {
      TransformerShape shape = *transformer;
      if (!shape.takesImages()) {
        shape.context = data_->hasExamples() ? data_->passExtents().columns : data_->context;
      }
      whole = transformerOutline(shape);
    } else if (const auto* resNet = std::get_if<ResNetShape>(&model_.shape)) {
      const Extents image = data_->passExtents();
      whole = resNetOutline(*resNet, {image.rows, image.columns / resNet->channels, true, true});
    } else {
      whole = mixerOutline(std::get<MixerShape>(model_.shape));
    }
    const auto enter = [whole, columns = data_->columns](MemoryCounter& counter,
                                                         std::size_t batch) {
      whole.enter(counter, batch * columns);
    };
    return {.enter = enter, .loraRank = rank_};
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
  ModelSetup setup_;
  std::unique_ptr<ModelData> data_;
  std::size_t rank_;
  std::unique_ptr<Teacher> teacher_;   ///< Null unless the task distills.
  std::vector<std::size_t> shuffled_;  ///< A classifier's examples, with the held-out ones last.
  Sample heldOut_;
};

}  // namespace

std::unique_ptr<Task> makeFineTuningTask(const Path& data, const TrainSettings& settings,
                                         Device& device, const Job& job) {
  if (data.empty()) {
    throw InputError(
        "fine-tuning needs data: a text, token ids in a .npy file, a time series or labelled "
        "examples");
  }
  return std::make_unique<FineTuningTask>(data, settings, device, job);
}

}  // namespace taper
