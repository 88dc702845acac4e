#include "engine/tuning/smoothing.h"

#include <cmath>

#include "engine/recipe/smoothing_step.h"

namespace taper {

std::vector<RecipeSteps> smoothingFactors(LoadedModel& model, const Sample& sample, float alpha,
                                          const Job& job) {
  std::map<std::size_t, std::vector<float>> maxima;
  for (const LayerEntry& layer : model.layers()) {
    if (layer.kind != SiteKind::HighPrecision) {
      maxima[layer.inputSite].resize(layer.weight->extents.columns);
    }
  }
  const auto raise = [&](std::size_t site, const SiteInput& input) {
    if (const auto found = maxima.find(site); found != maxima.end()) {
      std::ranges::transform(found->second, laneMaxima(model.compute(), input, Summed::Rows),
                             found->second.begin(), std::ranges::max);
    }
  };
  model.useReference();
  const std::vector<Sample> passes = model.data().passesOf(sample);
  for (std::size_t pass = 0; pass < passes.size(); ++pass) {
    model.runStages({0, model.network().stageCount() - 1}, model.batchOf(passes[pass]), {}, job,
                    raise);
    job.report(IndexRange{0, passes.size()}.shareUpTo(pass + 1));
  }

  std::vector<RecipeSteps> smoothings(model.layers().size());
  for (std::size_t index = 0; index < smoothings.size(); ++index) {
    const LayerEntry& layer = model.layers()[index];
    // An expert that no token reached has nothing to smooth by.
    if (!maxima.contains(layer.inputSite) ||
        (layer.weight->isExpert && std::ranges::max(maxima[layer.inputSite]) == 0)) {
      continue;
    }
    std::vector<float> factors =
        laneMaxima(model.compute(), {model.net().valuesOf(*layer.weight)}, Summed::Rows);
    // A channel that is zero in this sample may not be elsewhere, so a floor bounds its factor.
    static constexpr float kLeastAmax = 1e-5F;
    std::ranges::transform(maxima[layer.inputSite], factors, factors.begin(),
                           [alpha](float input, float weight) {
                             return std::pow(std::max(input, kLeastAmax), alpha) /
                                    std::pow(std::max(weight, kLeastAmax), 1 - alpha);
                           });
    smoothings[index] = {RecipeStep(smoothingStep(), std::move(factors))};
  }
  return smoothings;
}

}  // namespace taper
