#include "engine/evaluation/recording.h"

#include <algorithm>
#include <numeric>

#include "datasets/tensor/tensor_data.h"
#include "engine/network/dumped_tensor.h"
#include "engine/network/loss.h"
#include "engine/recipe/presets.h"
#include "kernels/base/input_error.h"

namespace taper {
namespace {

constexpr const char* kOutputsName = "outputs";

/// Gives the chosen weights gradient buffers for the lifetime of this object.
class LentGradients {
public:
  LentGradients(LoadedModel& model, std::vector<Parameter*> weights)
      : model_(&model), weights_(std::move(weights)) {
    for (Parameter* weight : weights_) {
      weight->gradient = model.compute().array(weight->extents, kFloatSize, Use::Gradients);
    }
  }
  LentGradients(const LentGradients&) = delete;
  LentGradients& operator=(const LentGradients&) = delete;

  ~LentGradients() {
    for (Parameter* weight : weights_) {
      weight->gradient = {};
      weight->hasGradient = false;
    }
    model_->useReference();
  }

private:
  LoadedModel* model_;
  std::vector<Parameter*> weights_;
};

void recordPasses(LoadedModel& model, const Batch& batch,
                  const std::function<bool(const std::string&)>& isWanted, Dataset& dataset,
                  const Job& job) {
  Compute& compute = model.compute();
  std::vector<Parameter*> weights;
  for (const LayerEntry& layer : model.layers()) {
    if (isWanted(layer.name)) {
      weights.push_back(layer.weight);
    }
  }
  model.use(recipeNamed("fp32"), job);
  const LentGradients lent(model, weights);
  const auto keep = [&](std::size_t site, const SiteInput& input) {
    job.check();
    if (const SiteId& id = model.site(site); isWanted(id.layer) && id.role != Role::Weight) {
      dataset.tensors.push_back(dumpedTensor(id.name, id.role, input.values.extents,
                                             compute.read(model.net().write(input, kFloatSize))));
    }
  };
  model.net().sites().begin({.kind = Pass::Kind::DryRun});
  Array outputs = model.runStages({0, model.network().stageCount()}, batch, {}, job, keep);
  // A text's last token predicts one outside the window, so it has no loss.
  const Extents scored{outputs.extents.rows - (batch.labels ? 1 : 0), outputs.extents.columns};
  takeLossGradient(compute, batch, outputs.part(0, scored), 1 / static_cast<float>(scored.rows));
  if (batch.labels) {
    compute.clear(outputs.part(scored.count(), {1, scored.columns}));
  }
  model.network().backward(std::move(outputs));

  for (const Parameter* weight : weights) {
    const auto stored = [&](const Array& values) {
      return model.model().weights->asStored(*weight, [own = compute.read(values)] { return own; });
    };
    dataset.tensors.push_back(stored(weight->values));
    Tensor& gradient = dataset.tensors.emplace_back(stored(weight->gradient));
    gradient.name += ".grad";
    gradient.role = Role::WeightGradient;
  }
}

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
  const Batch batch = model.batchOf(model.data().passesOf(sample).front());
  Dataset dataset{.title = model.model().title + " on " + model.data().path.filename().string()};
  if (std::ranges::any_of(sites, isWanted, &SiteId::layer)) {
    recordPasses(model, batch, isWanted, dataset, job);
  }
  if (std::ranges::count(patterns, kOutputsName) > 0) {
    model.useReference();
    const Array outputs = model.run(batch, job);
    dataset.tensors.push_back(dumpedTensor(kOutputsName, Role::Activation, outputs.extents,
                                           model.compute().read(outputs)));
  }
  return dataset;
}

Recipe prepareForRecipe(Dataset& recording, const LoadedModel& model, const std::string& layer,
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
    std::vector<float> values = valuesAfterSteps(
        plan.steps, site.name, site.role, model.compute(),
        isWeight ? model.compute().read(entry.weight->values) : floatsOf(tensor, {}),
        entry.weight->extents.columns);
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
