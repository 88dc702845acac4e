#include <nlohmann/json.hpp>

#include "engine/memory/memory_views.h"

namespace taper {
namespace {

std::uint64_t wholeOf(double count) {
  return static_cast<std::uint64_t>(std::min(std::round(count), 0x1p63));
}

Json fitJson(const DeviceFit& fit) {
  const Placement& own = fit.placement;
  return {{"devices", own.devices()},      {"batch", fit.batch},
          {"replicas", own.replicas},      {"zero", own.zero},
          {"tensor_parallel", own.shards}, {"pipeline", own.stages}};
}

Json footprintJson(const MemoryPlan& plan, const RecipeFootprints& recipe,
                   const BatchFootprint& point) {
  const Footprint& own = point.footprint;
  Json byMode = Json::object();
  for (std::size_t mode = 0; mode < point.byFfnMode.size(); ++mode) {
    byMode[ffnModeInfo().choices[mode]] = {
        {"activation_bytes", wholeOf(point.byFfnMode[mode].activations)},
        {"total_bytes", wholeOf(point.byFfnMode[mode].total())},
        {"largest_batch", recipe.largestByFfnMode[mode]}};
  }
  return {{"recipe", recipe.name},
          {"batch", point.batch},
          {"parameters", wholeOf(own.parameters)},
          {"weight_bytes", wholeOf(own.weights)},
          {"master_bytes", wholeOf(own.master)},
          {"gradient_bytes", wholeOf(own.gradients)},
          {"optimizer_bytes", wholeOf(own.optimizer)},
          {"activation_bytes", wholeOf(own.activations)},
          {"kv_cache_bytes", wholeOf(own.cache)},
          {"working_bytes", wholeOf(own.working)},
          {"total_bytes", wholeOf(own.total())},
          {"fits", plan.fits(own)},
          {"largest_batch", recipe.largestBatch},
          {"fewest_devices", recipe.fewest ? fitJson(*recipe.fewest) : Json()},
          {"weight_gradient_sent_bytes", wholeOf(own.weightGradientsSent)},
          {"activation_gradient_sent_bytes", wholeOf(own.activationGradientsSent)},
          {"ffn", byMode}};
}

}  // namespace

Json toJson(const MemoryPlan& plan) {
  Json results = Json::array();
  for (const RecipeFootprints& recipe : plan.recipes) {
    for (const BatchFootprint& point : recipe.atBatches) {
      results.push_back(footprintJson(plan, recipe, point));
    }
  }
  return {{"model", plan.model},
          {"placement", plan.placement},
          {"capacity_bytes", wholeOf(plan.capacityBytes)},
          {"results", results},
          {"notes", plan.notes}};
}

}  // namespace taper
