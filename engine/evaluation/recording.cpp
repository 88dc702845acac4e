#include "engine/evaluation/recording.h"

#include <algorithm>
#include <numeric>

#include "datasets/io/spool.h"
#include "datasets/tensor/tensor_data.h"
#include "engine/evaluation/row_scores.h"
#include "engine/network/dumped_tensor.h"
#include "engine/network/loss.h"
#include "engine/recipe/presets.h"
#include "kernels/base/input_error.h"

namespace taper {
namespace {

constexpr const char* kOutputsName = "outputs";

/// One temporary file for the values of many tensors, so that a recording need not fit in memory.
class TensorSpool final : public ByteSource, public std::enable_shared_from_this<TensorSpool> {
public:
  /// Returns the same FP32 tensor, with its values in the file.
  Tensor moved(Tensor tensor) {
    const std::vector<float> values = floatsOf(tensor, {});
    file_.write(size_, std::as_bytes(std::span(values)));
    tensor.open =
        bytesFrom([self = shared_from_this()](const Job& /*job*/) { return self; }, size_);
    size_ += values.size() * kFloatSize;
    return tensor;
  }

  Bytes read(IndexRange range, std::vector<std::byte>& scratch) const override {
    scratch.resize(range.size());
    file_.read(range.begin, scratch);
    return scratch;
  }

private:
  File file_ = temporaryFile(0);
  std::size_t size_ = 0;
};

/// Runs a batch forward, and then backward a stage at a time. Each stage runs again from its input,
/// so that only one stage's activations and gradients are held.
class LayerRecorder {
public:
  LayerRecorder(LoadedModel& model, Batch batch, std::function<bool(const std::string&)> isWanted,
                const Job& job)
      : model_(&model), batch_(std::move(batch)), isWanted_(std::move(isWanted)), job_(&job) {
    std::ranges::copy_if(model.layers(), std::back_inserter(wanted_), isWanted_, &LayerEntry::name);
  }
  LayerRecorder(const LayerRecorder&) = delete;
  LayerRecorder& operator=(const LayerRecorder&) = delete;

  ~LayerRecorder() {
    for (const LayerEntry& layer : wanted_) {
      layer.weight->gradient = {};
      layer.weight->hasGradient = false;
    }
    model_->useReference();
  }

  std::vector<Tensor> record() {
    model_->use(recipeNamed("fp32"));
    const std::vector<Tensor> inputs = stageInputs();
    Array gradient;
    for (std::size_t end = inputs.size(); end > 0 && isWantedUpTo(end - 1); --end) {
      const std::size_t stage = end - 1;
      const std::vector<float> values = floatsOf(inputs[stage], *job_);
      const Shape& shape = inputs[stage].shape;
      gradient = runAndBack(
          stage, stage > 0 ? model_->compute().arrayOf(values, {shape[0], shape[1]}) : Array(),
          std::move(gradient));
    }
    std::vector<Tensor> tensors;
    for (const auto& [place, tensor] : recorded_) {
      tensors.push_back(tensor);
    }
    return tensors;
  }

private:
  /// Orders the tensors: activations as they were made, then their gradients, then the weights.
  using Place = std::pair<int, std::ptrdiff_t>;

  /// Whether anything is left to record in this stage or before it. A tied head's gradient has a
  /// part from the first stage. Attention's own tensors lie in a stage with linear layers.
  bool isWantedUpTo(std::size_t stage) const {
    return std::ranges::any_of(model_->layers(), [&](const LayerEntry& layer) {
      return layer.weight->stage <= stage && (isWanted_(layer.name) || wantsAttention_);
    });
  }

  std::vector<Tensor> stageInputs() {
    wantsAttention_ = std::ranges::any_of(model_->net().sites().ids(), [this](const SiteId& site) {
      return site.name.ends_with(".softmax") && isWanted_(site.layer);
    });
    std::vector<Tensor> inputs{tensorOfFloats("", {0}, {})};
    Array stream;
    for (std::size_t stage = 0; stage + 1 < model_->network().stageCount(); ++stage) {
      stream = model_->runStages({stage, stage + 1}, batch_, std::move(stream), *job_);
      inputs.push_back(spool_->moved(tensorOfFloats(
          "", {stream.extents.allRows(), stream.extents.columns}, model_->compute().read(stream))));
    }
    return inputs;
  }

  Array lossGradientOf(const Array& outputs) {
    Compute& compute = model_->compute();
    const ModelData& data = model_->data();
    if (!data.hasLabels) {
      batch_.labels = compute.arrayOf(scoreOutputs(compute, data.task, batch_, outputs).choices,
                                      batch_.labels.extents);
    }
    // A text's last token predicts one outside the window, so it has no loss.
    const bool isText = data.task == ModelTask::Language;
    const Extents scored{outputs.extents.rows - (isText ? 1 : 0), outputs.extents.columns};
    takeLossGradient(compute, batch_, outputs.part(0, scored), 1 / static_cast<float>(scored.rows));
    if (isText) {
      compute.clear(outputs.part(scored.count(), {1, scored.columns}));
    }
    return outputs;
  }

  Array runAndBack(std::size_t stage, Array stream, Array gradient) {
    NetworkContext& net = model_->net();
    for (const LayerEntry& layer : wanted_) {
      if (layer.stage == stage) {
        layer.weight->gradient =
            net.compute().array(layer.weight->extents, kFloatSize, Use::Gradients);
      }
    }
    const auto depth = static_cast<std::ptrdiff_t>(stage);
    const auto keep = [&](std::size_t site, const SiteInput& input) {
      job_->check();
      if (const SiteId& id = model_->site(site); isWanted_(id.layer) && id.role != Role::Weight) {
        recorded_.emplace(isGradient(id.role) ? Place(1, -depth) : Place(0, depth),
                          spool_->moved(dumpedTensor(id.name, id.role, input.values.extents,
                                                     input.read(net.compute()))));
      }
    };
    net.sites().begin({.kind = Pass::Kind::DryRun});
    stream = model_->runStages({stage, stage + 1}, batch_, std::move(stream), *job_, keep);
    gradient = gradient ? gradient : lossGradientOf(stream);
    stream = {};
    gradient = model_->network().stage(stage).backward(std::move(gradient));
    for (const LayerEntry& layer : wanted_) {
      if (layer.weight->stage == stage) {
        keepWeights(layer);
      }
    }
    return gradient;
  }

  void keepWeights(const LayerEntry& layer) {
    const auto stored = [&](const Array& values) {
      Tensor tensor = model_->model().weights->asStored(
          *layer.weight, [&] { return model_->compute().read(values); });
      return &recorded_.emplace(Place(2, layer.stage), spool_->moved(tensor))->second;
    };
    stored(model_->net().valuesOf(*layer.weight));
    Tensor* gradient = stored(std::exchange(layer.weight->gradient, {}));
    gradient->name += ".grad";
    gradient->role = Role::WeightGradient;
  }

  LoadedModel* model_;
  Batch batch_;
  std::function<bool(const std::string&)> isWanted_;
  const Job* job_;
  std::vector<LayerEntry> wanted_;
  bool wantsAttention_ = false;
  std::shared_ptr<TensorSpool> spool_ = std::make_shared<TensorSpool>();
  std::multimap<Place, Tensor> recorded_;
};

}  // namespace

Dataset recordLayers(LoadedModel& model, const Sample& sample,
                     const std::vector<std::string>& patterns, const Job& job) {
  const std::vector<SiteId>& sites = model.net().sites().ids();
  for (const std::string& pattern : patterns) {
    const auto matches = [&](const SiteId& site) { return matchesPattern(pattern, site.layer); };
    if (pattern != kOutputsName && std::ranges::none_of(sites, matches)) {
      throw InputError("'" + pattern +
                       "' matches none of the model's layers, which have names such as " +
                       model.layers().front().name);
    }
  }
  const auto isWanted = [&patterns](const std::string& layer) {
    return std::ranges::any_of(patterns,
                               [&](const auto& pattern) { return matchesPattern(pattern, layer); });
  };
  model.requireRoom({kRecordingWorkload});
  const Batch batch = model.batchOf(model.data().passesOf(sample).front());
  Dataset dataset{.title = model.model().title + " on " + model.data().title};
  if (std::ranges::any_of(sites, isWanted, &SiteId::layer)) {
    dataset.tensors = LayerRecorder(model, batch, isWanted, job).record();
  }
  if (std::ranges::count(patterns, kOutputsName) > 0) {
    model.useReference();
    const Array outputs = model.run(batch, job);
    dataset.tensors.push_back(dumpedTensor(kOutputsName, Role::Activation, outputs.extents,
                                           model.compute().read(outputs)));
  }
  return dataset;
}

Recipe prepareForRecipe(Dataset& recording, LoadedModel& model, const std::string& layer,
                        Recipe recipe) {
  const LayerEntry& entry = *std::ranges::find(model.layers(), layer, &LayerEntry::name);
  const Recipe inModel = recipe;
  for (Override& own : recipe.overrides) {
    own.steps = {};
  }
  std::erase_if(recipe.overrides, [](const Override& own) { return own == Override{own.pattern}; });
  for (Tensor& tensor : recording.tensors) {
    if (isGradient(tensor.role)) {
      continue;
    }
    const SiteId& site =
        model.site(tensor.role == Role::Weight ? entry.weightSite : entry.inputSite);
    const SitePlan plan = planSite(inModel, site, RecipeUse::Inference);
    const bool isWeight = tensor.role == Role::Weight;
    std::vector<float> values = afterSteps(withParameters(plan.steps), site.name, site.role,
                                           isWeight ? model.weightsOf(entry) : floatsOf(tensor, {}),
                                           entry.weight->extents.columns)
                                    .values;
    tensor.open =
        isWeight ? model.model().weights->asStored(*entry.weight, [values] { return values; }).open
                 : tensorOfFloats(tensor.name, tensor.shape, values).open;
    Quantization wanted = plan.forward();
    wanted.axes = tensor.axes.within(tensor.shape.size());
    if (recipe.quantizationFor(tensor) != wanted) {
      recipe.setOverride(patternFor(tensor.name), settingsOf(wanted));
    }
  }
  return recipe;
}

std::vector<Outliers> outliersIn(const Dataset& recording, const Job& job) {
  constexpr std::size_t kNamed = 3;
  std::vector<Outliers> all;
  for (const Tensor& tensor : recording.tensors) {
    if (!tensor.name.ends_with(".input")) {
      continue;
    }
    const std::vector<float> values = floatsOf(tensor, job);
    std::vector<float> maxima(tensor.shape.back());
    for (std::size_t index = 0; index < values.size(); ++index) {
      float& amax = maxima[index % maxima.size()];
      amax = std::max(amax, std::fabs(values[index]));
    }
    std::vector<std::size_t> order(maxima.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(),
                             [&](std::size_t channel) { return maxima[channel]; });
    const float median = maxima[order[order.size() / 2]];
    order.resize(std::min(order.size(), kNamed));
    all.push_back({tensor.name, maxima[order.front()], median, order});
  }
  return all;
}

}  // namespace taper
