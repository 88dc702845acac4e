#include "engine/tuning/paper_scales.h"

#include <numeric>

#include "engine/models/layer_recipes.h"
#include "engine/network/linear.h"

namespace taper {
namespace {

/// The rows of a layer's input on which scales are tried.
struct RowProbe {
  Array rows;
  std::vector<double> shares;  ///< How many rows of the whole input each row stands for.
  Array wanted;                ///< FP32's outputs for these rows.
};

Array gatheredRows(NetworkContext& net, const SiteInput& input, const Array& rows) {
  return net.gather(net.write(input, kFloatSize), rows);
}

// A few tokens have values hundreds of times as large as any other's, which an even sample would
// miss or overrate. So the largest rows are all kept, and the rest are sampled.
RowProbe probeOf(NetworkContext& net, const LayerEntry& layer, const SiteInput& input) {
  constexpr std::size_t kGreatest = 32;
  const std::vector<float> maxima = laneMaxima(net.compute(), input, Summed::Columns);
  std::vector<std::uint32_t> order(maxima.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::uint32_t row) { return maxima[row]; });

  const std::size_t greatest = std::min(kGreatest, order.size());
  const std::size_t others = order.size() - greatest;
  const std::size_t affordable = (std::size_t{1} << 26) / layer.weight->extents.count();
  const std::size_t sampled =
      std::min(others, std::clamp<std::size_t>(affordable, 256, 4096) - kGreatest);
  std::vector<std::uint32_t> rows(order.data(), order.data() + greatest);
  RowProbe probe{.shares = std::vector(greatest, 1.0)};
  for (std::size_t index = 0; index < sampled; ++index) {
    rows.push_back(order[greatest + (2 * index + 1) * others / (2 * sampled)]);
    probe.shares.push_back(static_cast<double>(others) / static_cast<double>(sampled));
  }
  probe.rows = net.compute().arrayOf(rows, {1, rows.size()});
  probe.wanted = multiply(net.compute(), {gatheredRows(net, input, probe.rows)},
                          {net.valuesOf(*layer.weight)});
  return probe;
}

std::vector<Settings> candidatesFor(const Quantization& quantization, float amax) {
  const Format& format = *quantization.format;
  if (format.scaleKind == ScaleKind::Mx) {
    return {{.mxRule = MxRule::Floor}, {.mxRule = MxRule::Ceil}};
  }
  if (format.isBlockFormat() || format.bits >= 16) {
    return {{}};
  }
  // Integers gain from every bit of range, and floats only from where their values lie in it.
  const bool isInteger = format.name.starts_with("int");
  const double ofAmax = scaleFor(amax, format.target, !isInteger);
  double scale = 0x1p-4;
  if (format.name != "hif8") {
    scale = ofAmax * (isInteger ? 1 / std::numbers::sqrt2 : 0x1p-7);
  }
  std::vector<Settings> candidates(10);
  for (Settings& candidate : candidates) {
    candidate.scale = static_cast<float>(std::clamp(scale, 0x1p-100, 0x1p100));
    scale *= isInteger ? std::numbers::sqrt2 : 2;
  }
  return candidates;
}

struct ScaledOperand {
  Settings settings;
  Operand operand;
};

/// Quantizes a tensor under each of its candidate settings.
std::vector<ScaledOperand> quantizedWays(Compute& compute, const Recipe& recipe, const SiteId& site,
                                         const Array& values,
                                         const std::optional<Settings>& only = std::nullopt) {
  Sites trial(compute);
  trial.add(site);
  trial.begin({.kind = Pass::Kind::Inference, .readsAll = true});
  Recipe own = recipe;
  own.overrides.push_back({patternFor(site.name), {.keep = true}});
  trial.setRecipe(own, RecipeUse::Inference);
  trial.quantize(0, {values});
  const float amax = trial.takeStatistics().front().amax;  // This amax is measured after the steps.

  std::vector<ScaledOperand> ways;
  for (const Settings& settings :
       only ? std::vector{*only} : candidatesFor(quantizationAt(recipe, site), amax)) {
    own.overrides.back().settings = settings;
    trial.setRecipe(own, RecipeUse::Inference);
    ways.push_back({settings, trial.quantize(0, {values}).byColumns});
  }
  return ways;
}

double squaredErrorOf(Compute& compute, const Operand& input, const Operand& weights,
                      const RowProbe& probe) {
  const Array outputs = multiply(compute, input, weights);
  const Array errors = compute.array({1, outputs.extents.rows});
  compute.run(op::SquaredError{outputs.floats(), probe.wanted.floats(), 1, errors.floats()},
              Rows::of(outputs));
  return std::inner_product(probe.shares.begin(), probe.shares.end(), compute.read(errors).begin(),
                            0.0);
}

/// Runtimes round the input of siblings once, so `ofInput` keeps the first one's choice for the
/// rest.
void calibrateLayer(LoadedModel& model, Recipe& recipe, const LayerEntry& layer,
                    const SiteInput& given, const RowProbe& probe, std::optional<Settings>& ofInput,
                    const Job& job) {
  Compute& compute = model.compute();
  const std::vector<ScaledOperand> inputs =
      quantizedWays(compute, recipe, model.site(layer.inputSite),
                    gatheredRows(model.net(), given, probe.rows), ofInput);
  const std::vector<ScaledOperand> weights = quantizedWays(
      compute, recipe, model.site(layer.weightSite), model.net().valuesOf(*layer.weight));
  double least = kInfinity;
  std::pair best(inputs.data(), weights.data());
  for (const ScaledOperand& weight : weights) {
    job.check();
    for (const ScaledOperand& input : inputs) {
      if (const double error = squaredErrorOf(compute, input.operand, weight.operand, probe);
          error < least) {
        least = error;
        best = {&input, &weight};
      }
    }
  }
  ofInput = best.first->settings;
  setForTensor(recipe, layer.name, Role::Activation, best.first->settings);
  setForTensor(recipe, layer.name, Role::Weight, best.second->settings);
  model.net().sites().setRecipe(recipe, RecipeUse::Inference);
}

}  // namespace

Recipe calibrated(LoadedModel& model, Recipe recipe, const Sample& sample, const Job& job) {
  std::map<std::size_t, const LayerEntry*> layers;
  for (const LayerEntry& layer : model.layers()) {
    if (layer.kind != SiteKind::HighPrecision) {
      layers[layer.inputSite] = &layer;
    }
  }
  std::map<std::size_t, RowProbe> probes;
  std::map<std::size_t, std::optional<Settings>> ofInputs;
  const auto takeProbe = [&](std::size_t site, const SiteInput& input) {
    if (layers.contains(site) && !layers[site]->weight->isExpert) {
      probes[site] = probeOf(model.net(), *layers[site], input);
    }
  };
  const auto chooseScales = [&](std::size_t site, const SiteInput& input) {
    if (layers.contains(site)) {
      // An expert may get other tokens in FP32, so it is fitted to FP32's product on the same
      // input.
      const RowProbe probe = probes.contains(site) ? probes.extract(site).mapped()
                                                   : probeOf(model.net(), *layers[site], input);
      calibrateLayer(model, recipe, *layers[site], input, probe,
                     ofInputs[layers[site]->firstSibling], job);
    }
  };
  const Batch batch = model.batchOf(sample);
  const IndexRange stages{0, model.network().stageCount() - 1};
  Array exact;
  Array quantized;
  for (std::size_t stage = 0; stage < stages.end; ++stage) {
    model.useReference();
    exact = model.runStages({stage, stage + 1}, batch, exact, job, takeProbe);
    model.use(recipe);
    quantized = model.runStages({stage, stage + 1}, batch, quantized, job, chooseScales);
    job.report(stages.shareUpTo(stage + 1));
  }
  return recipe;
}

}  // namespace taper
