#include "engine/memory/footprint.h"

#include <fmt/core.h>

#include "kernels/base/input_error.h"

namespace taper {
namespace {

/// Returns the share of a tensor's bytes that each device sends in a ring reduce-scatter.
double ringShare(std::size_t devices) {
  return 1 - 1 / static_cast<double>(devices);
}

/// A layer's tensors are free before the next layer starts, but for its cache.
Footprint servingFootprint(std::span<const LayerCosts> layers) {
  Footprint result;
  for (const LayerCosts& layer : layers) {
    result.weights += layer.weights;
    result.cache += layer.cache;
    result.working = std::max(result.working, layer.saved);
  }
  return result;
}

Footprint trainingFootprint(std::span<const LayerCosts> layers, std::size_t stage,
                            const Placement& placement) {
  Footprint result;
  double peak = 0;
  double largestWeights = 0;
  double toShards = 0;
  for (const LayerCosts& layer : layers) {
    result.weights += layer.weights;
    result.master += layer.master;
    result.gradients += layer.gradients;
    result.optimizer += layer.optimizer;
    result.activations += layer.saved;
    result.weightGradientsSent += layer.gradientsToReplicas;
    toShards += layer.gradientsToShards;
    result.scaleHistories += layer.scaleHistory;
    peak = std::max(peak, result.activations + layer.working + layer.unstoredGradient);
    largestWeights = std::max(largestWeights, layer.weights);
  }
  result.working = peak - result.activations;
  // A stage holds one batch for each stage from itself to the last.
  result.activations *= static_cast<double>(placement.stages - stage);

  const auto from = [&](std::size_t zero) {
    return placement.zero >= zero ? static_cast<double>(placement.replicas) : 1;
  };
  result.optimizer = result.optimizer / from(1) + result.scaleHistories;
  result.master /= from(1);
  result.gradients /= from(2);
  result.weights /= from(3);
  result.working += largestWeights - largestWeights / from(3);

  // Without ZeRO, each replica needs the whole sum, which takes a second round.
  result.weightGradientsSent *= ringShare(placement.replicas) * (placement.zero == 0 ? 2 : 1);
  result.activationGradientsSent = 2 * ringShare(placement.shards) * toShards;
  return result;
}

std::size_t innerCountOf(std::span<const LayerCosts> layers) {
  return std::max<std::size_t>(layers.size(), 3) - 2;
}

std::vector<LayerCosts> layersOf(const ModelOutline& model, const Recipe& recipe, std::size_t batch,
                                 const Placement& placement) {
  const bool widens = placement.use == RecipeUse::Training && recipe.training.wideShare > 0;
  const Recipe widened = widens ? withWideLastBlocks(recipe, model.sites(true)) : recipe;
  MemoryCounter counter(widened, placement, model.loraRank);
  if (recipe.overrides.empty()) {
    counter.takeExpertsAlike();
  }
  model.enter(counter, batch);
  return counter.layers();
}

}  // namespace

std::size_t mostStagesOf(const ModelOutline& model) {
  return innerCountOf(layersOf(model, {}, 1, {}));
}

Footprint footprintOf(const ModelOutline& model, const Recipe& recipe, std::size_t batch,
                      const Placement& placement) {
  if (model.splittable % placement.shards != 0) {
    throw InputError(model.splittable == 1
                         ? "tensor parallelism cannot split " + model.title
                         : fmt::format("{} tensor shards do not divide the {} key heads of {}",
                                       placement.shards, model.splittable, model.title));
  }
  const std::vector<LayerCosts> layers = layersOf(model, recipe, batch, placement);
  const std::size_t inner = innerCountOf(layers);
  if (placement.stages > inner) {
    throw InputError(fmt::format("pipeline cannot have more stages than the {} layers of {}", inner,
                                 model.title));
  }

  Footprint fullest;
  double toStage = 0;
  for (std::size_t stage = 0; stage < placement.stages; ++stage) {
    const std::size_t begin = stage == 0 ? 0 : 1 + inner * stage / placement.stages;
    const std::size_t end =
        stage + 1 == placement.stages ? layers.size() : 1 + inner * (stage + 1) / placement.stages;
    const std::span<const LayerCosts> part = std::span(layers).subspan(begin, end - begin);
    const Footprint own =
        placement.infers() ? servingFootprint(part) : trainingFootprint(part, stage, placement);
    fullest = own.total() > fullest.total() ? own : fullest;
    toStage = std::max(toStage, layers[begin].gradientToStage);
  }
  fullest.activationGradientsSent += placement.infers() ? 0 : toStage;
  for (const LayerCosts& layer : layers) {
    fullest.parameters += layer.parameters;
  }
  return fullest;
}

}  // namespace taper
