#include "engine/evaluation/sensitivity.h"

#include <algorithm>
#include <numeric>

#include "engine/calibration/fitting.h"
#include "engine/evaluation/evaluation.h"
#include "engine/models/layer_recipes.h"
#include "kernels/formats/catalog.h"

namespace taper {
namespace {

/// The run of one batch under one recipe, with the input of each stage.
struct PassTrace {
  std::vector<Array> streams;
  Array outputs;
};

PassTrace traceOf(LoadedModel& model, const Batch& batch, const Job& job) {
  PassTrace trace;
  for (std::size_t stage = 0; stage < model.network().stageCount(); ++stage) {
    trace.streams.push_back(model.copyOf(trace.outputs));
    trace.outputs = model.runStages({stage, stage + 1}, batch, trace.outputs, job);
  }
  return trace;
}

/// Tries recipes on one batch.
class LayerTester {
public:
  LayerTester(LoadedModel& model, const Sample& pass, const Job& job)
      : model_(&model), batch_(model.batchOf(pass)), job_(&job) {
    model.useReference();
    reference_ = traceOf(model, batch_, job);
    referenceRows_ = scoreOutputs(model.compute(), model.data().task, batch_, reference_.outputs);
  }

  const PassTrace& reference() const { return reference_; }

  PassTrace trace(const Recipe& recipe, QualitySums& tally) {
    model_->use(recipe);
    PassTrace own = traceOf(*model_, batch_, *job_);
    add(std::exchange(own.outputs, {}), tally);
    return own;
  }

  /// Reruns from the layer's stage. `recipe` must differ from that of `from` in this layer alone.
  void run(const Recipe& recipe, const LayerEntry& layer, const PassTrace& from,
           QualitySums& tally) {
    model_->use(recipe);
    const std::size_t stage = layer.stage;
    add(model_->runStages({stage, from.streams.size()}, batch_, model_->copyOf(from.streams[stage]),
                          *job_),
        tally);
  }

private:
  void add(const Array& outputs, QualitySums& tally) {
    tally.add(
        scoreOutputs(model_->compute(), model_->data().task, batch_, outputs, reference_.outputs),
        referenceRows_);
  }

  LoadedModel* model_;
  Batch batch_;
  const Job* job_;
  PassTrace reference_;
  RowScores referenceRows_;
};

/// Each trial reruns the model only from its layer's stage on.
Sensitivity measureSensitivity(LoadedModel& model, const Recipe& recipe, const Sample& excerpt,

                               const std::function<void(const Sensitivity&)>& onLayer,
                               const Job& job) {
  const ModelData& data = model.data();
  const std::vector<LayerEntry>& layers = model.layers();
  const std::vector<Sample> passes = data.passesOf(excerpt);
  Sensitivity result{recipe.name, &recipe.all.formatOrDefault(), data.textOf(excerpt)};
  result.tried = recipe;
  QualitySums whole(data);
  std::vector alone(layers.size(), whole);
  std::vector without(layers.size(), whole);
  for (std::size_t pass = 0; pass < passes.size(); ++pass) {
    LayerTester tester(model, passes[pass], job);
    const PassTrace quantized = tester.trace(recipe, whole);
    result.whole = whole.quality();
    for (std::size_t index = 0; index < layers.size(); ++index) {
      const LayerEntry& layer = layers[index];
      tester.run(withOnly(recipe, layer, model.net().sites()), layer, tester.reference(),
                 alone[index]);
      result.layers.resize(std::max(result.layers.size(), index + 1));
      result.layers[index] = {layer.name, alone[index].quality()};
      Recipe staysWide = recipe;
      widen(staysWide, layer.name, formatNamed("fp32"));
      tester.run(staysWide, layer, quantized, without[index]);
      result.layers[index].without = without[index].quality();
      // Later layers have less of the model left to run.
      const double left = 1 - IndexRange{0, layers.size()}.shareUpTo(index + 1);
      job.report((static_cast<double>(pass) + 1 - left * (left + 1) / 2) /
                 static_cast<double>(passes.size()));
      onLayer(result);
    }
  }
  return result;
}

/// Returns the quality that a divergence is expected to give.
Quality expectedAt(Quality reference, double divergence) {
  reference.divergence = divergence;
  reference.loss = reference.referenceLoss + divergence;
  reference.agreement = reference.accuracy = reference.costError = reference.divergenceError = kNan;
  return reference;
}

}  // namespace

std::vector<std::size_t> Sensitivity::ranking() const {
  std::vector<std::size_t> order(layers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [this](std::size_t index) {
    return layers[index].alone.rankedDivergence();
  });
  return order;
}

Workload sensitivityWorkload(LoadedModel& model) {
  if (!model.settings().measuresLayers) {
    return gradientWorkload(model);
  }
  return {.wholeHead = true, .wholeAttention = true, .streams = 2 * model.network().stageCount()};
}

Sensitivity estimatedSensitivity(const Recipe& recipe, const std::string& sample,
                                 const Quality& reference, std::span<const std::string> layers,
                                 std::span<const LayerHarm> harms) {
  const double total = std::transform_reduce(harms.begin(), harms.end(), 0.0, std::plus(),
                                             std::mem_fn(&LayerHarm::total));
  Sensitivity result{recipe.name, &recipe.all.formatOrDefault(), sample,
                     expectedAt(reference, total)};
  result.tried = recipe;
  for (std::size_t index = 0; index < harms.size(); ++index) {
    const LayerHarm& harm = harms[index];
    result.layers.push_back({layers[index], expectedAt(reference, harm.total()),
                             expectedAt(reference, std::max(total - harm.total(), 0.0)), harm});
  }
  return result;
}

ModelResults rankLayers(LoadedModel& model, const Recipe& recipe, const OnResults& onResults,
                        const Job& job) {
  model.requireRoom({sensitivityWorkload(model)});
  const double start = needsCalibration(model, recipe) ? 0.7 : 0;
  const std::vector<Recipe> fitted = fittedRecipes(model, {recipe}, job.part(0, start));
  model.plansOf(fitted.front());
  const Sample excerpt =
      model.data().excerptOf(heldOutWindows(model, fitted), model.settings().sensitivityTokens);
  ModelResults results = emptyResults(model);
  const auto onLayer = [&](const Sensitivity& soFar) {
    results.sensitivity = soFar;
    if (onResults) {
      onResults(results);
    }
  };
  if (model.settings().measuresLayers) {
    measureSensitivity(model, fitted.front(), excerpt, onLayer, job.part(start, 1));
  } else {
    const GradientScores scores = scoreByGradients(model, excerpt, fitted, job.part(start, 1));
    std::vector<std::string> names(model.layers().size());
    std::ranges::transform(model.layers(), names.begin(), &LayerEntry::name);
    onLayer(estimatedSensitivity(fitted.front(), model.data().textOf(excerpt), scores.reference,
                                 names, scores.layers.front()));
  }
  return results;
}

}  // namespace taper
