#include "engine/evaluation/evaluation.h"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "engine/present/text.h"
#include "engine/recipe/presets.h"
#include "engine/recipe/recipe_choices.h"
#include "kernels/base/stopwatch.h"

namespace taper {
namespace {

/// Accumulates one recipe's quality and speed over the passes.
class RunningScore {
public:
  explicit RunningScore(bool forecasts) : sums_(forecasts) {}

  void add(const RowScores& own, const RowScores& reference, double milliseconds) {
    sums_.add(own, reference);
    // The first pass also allocates memory, so its time counts only while it is the only one.
    if (++passes_ == 2) {
      rows_ = milliseconds_ = 0;
    }
    rows_ += static_cast<double>(own.losses.size());
    milliseconds_ += milliseconds;
  }

  void writeTo(RecipeScore& score) const {
    score.quality = sums_.quality();
    score.rowsPerSecond = 1000 * rows_ / milliseconds_;
  }

private:
  QualitySums sums_;
  std::size_t passes_ = 0;
  double rows_ = 0;
  double milliseconds_ = 0;
};

void addRecipeNotes(const Recipe& recipe, std::span<const SiteId> sites,
                    std::vector<std::string>& notes) {
  for (const SiteId& site : sites) {
    const Settings settings = recipe.settingsFor({.name = site.name, .role = site.role});
    if (planInference(recipe, site).simulated) {
      addOnce(notes, "Under " + recipe.name +
                         ", scales in two levels and clipping are simulated: the CPU rounds those "
                         "tensors, and "
                         "their products run in FP32.");
    }
    if (settings.timing.value_or(ScaleTiming()) != ScaleTiming()) {
      addOnce(notes, "Under " + recipe.name +
                         ", each tensor is scaled by its own amax, as a history is for training.");
    }
    if (settings.axes) {
      addOnce(notes,
              "Under " + recipe.name + ", the axis has no effect: scales follow each product.");
    }
  }
  const std::vector<std::string> unused = unusedPatternNotes({&recipe, 1}, sites);
  if (!unused.empty()) {
    addOnce(notes, fmt::format("Under {}, {}{}.", recipe.name, unused.front(),
                               unused.size() > 1
                                   ? fmt::format(", nor do {} more patterns", unused.size() - 1)
                                   : ""));
  }
}

std::vector<float> plottedRowOf(const Array& forecasts, const PlottedSeries& plotted,
                                Compute& compute) {
  return compute.read(forecasts.part(plotted.outputRow * plotted.horizon, {1, plotted.horizon}));
}

}  // namespace

ModelResults emptyResults(LoadedModel& model) {
  const PretrainedModel& own = model.model();
  ModelResults results{
      own.title, fmt::format("{} with {}", own.family, BlockKind{own.activation(), false}.label())};
  for (const Parameter& parameter : model.net().parameters()) {
    results.parameters += parameter.extents.count();
  }
  results.data = model.data().path.filename();
  results.device = model.device();
  results.forecasts = own.forecasts();
  results.context = model.data().context;
  std::ranges::copy_if(model.net().sites().ids(), std::back_inserter(results.sites),
                       [](const SiteId& site) { return !isGradient(site.role); });
  results.notes = model.notes();
  return results;
}

ModelSize sizeUnder(LoadedModel& model, const Recipe& recipe) {
  std::map<const Parameter*, std::size_t> bytes;
  for (const Parameter& parameter : model.net().parameters()) {
    bytes[&parameter] = model.model().weights->find(parameter.name)->storedBytes();
  }
  ModelSize size;
  double weights = 0;
  for (const LayerEntry& layer : model.layers()) {
    if (layer.tied) {
      continue;  // A tied layer's weights are made from the embedding when the model loads.
    }
    const SiteId& site = model.site(layer.weightSite);
    const Extents& extents = layer.weight->extents;
    const Quantization quantization = quantizationAt(recipe, site);
    std::size_t own = quantizedBytes({extents.rows, extents.columns}, quantization);
    for (const RecipeStep& step : recipe.stepsFor(site.name)) {
      own += step.parameters().size_bytes();
    }
    bytes[layer.weight] = own;
    if (layer.kind != SiteKind::HighPrecision) {
      const int inputBits = quantizationAt(recipe, model.site(layer.inputSite)).format->bits;
      size.layers += 1;
      size.narrowLayers += std::max(quantization.format->bits, inputBits) <= 8 ? 1 : 0;
      size.bitsPerWeight += 8 * static_cast<double>(own);
      weights += static_cast<double>(extents.count());
    }
  }
  size.bitsPerWeight /= weights;
  for (const auto& [parameter, own] : bytes) {
    size.bytes += own;
  }
  return size;
}

ModelResults scoreRecipes(LoadedModel& model, const Sample& sample, std::vector<RecipeScore> wanted,
                          const OnResults& onResults, const Job& job) {
  const ModelData& data = model.data();
  ModelResults results = emptyResults(model);
  const Recipe fp32 = recipeNamed("fp32");
  results.scores = std::move(wanted);
  results.scores.insert(results.scores.begin(), {fp32, *fp32.all.format});
  if (model.model().isQuantized()) {
    results.scores.front().recipe.name += " of rounded weights";
  }
  results.plotted = data.plotted(sample.starts.front());
  for (RecipeScore& score : results.scores) {
    score.size = sizeUnder(model, score.recipe);
    addRecipeNotes(score.recipe, results.sites, results.notes);
  }

  std::vector running(results.scores.size(), RunningScore(results.forecasts));
  const std::vector<Sample> passes = data.passesOf(sample);
  const IndexRange steps{0, passes.size() * running.size()};
  std::size_t step = 0;
  Sample done{.length = sample.length};
  for (const Sample& pass : passes) {
    const Batch batch = model.batchOf(pass);
    Array reference;
    RowScores referenceRows;
    for (std::size_t index = 0; index < running.size(); ++index) {
      RecipeScore& score = results.scores[index];
      index == 0 ? model.useReference() : model.use(score.recipe, job);
      model.compute().wait();
      const Stopwatch stopwatch;
      const Array outputs = model.run(batch, job);
      const RowScores rows = scoreOutputs(model.compute(), batch, outputs, reference);
      const double milliseconds = stopwatch.milliseconds();
      if (index == 0) {
        reference = outputs;
        referenceRows = rows;
      }
      running[index].add(rows, referenceRows, milliseconds);
      running[index].writeTo(score);
      const LayerEntry& first = model.layers().front();
      score.plan = model.net().sites().productPlan(first.inputSite, first.weightSite);
      if (results.plotted && done.starts.empty()) {
        score.forecast = plottedRowOf(outputs, *results.plotted, model.compute());
      }
      job.report(steps.shareUpTo(++step));
    }
    // FP32 agrees fully with itself, unless agreement is undefined, as it is for forecasts.
    double& agreement = results.scores.front().quality.agreement;
    agreement = std::isnan(agreement) ? agreement : 1;
    done.starts.insert(done.starts.end(), pass.starts.begin(), pass.starts.end());
    results.windows = done.starts.size();
    results.sample = data.textOf(done);
    if (onResults) {
      onResults(results);
    }
  }
  return results;
}

ModelResults evaluate(LoadedModel& model, const std::vector<Recipe>& recipes,
                      const OnResults& onResults, const Job& job) {
  std::vector<RecipeScore> wanted;
  for (const Recipe& recipe : recipes) {
    if (!isFp32(recipe) || recipe.firstStepKind() != nullptr) {
      wanted.push_back({recipe, &recipe.all.formatOrDefault(), recipe.name});
    }
  }
  const Sample all = model.data().windowsOf(ModelData::Part::All);
  const std::size_t most = model.settings().windows;
  return scoreRecipes(model, most > 0 ? all.thinnedTo(most) : all, std::move(wanted), onResults,
                      job);
}

}  // namespace taper
