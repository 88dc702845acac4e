#include <fmt/core.h>

#include "engine/models/families/shared_keys.h"

namespace taper {
namespace {

void readCounts(const ConfigFile& config, const char* key, IndexRange limits,
                std::vector<std::size_t>& counts) {
  constexpr std::size_t kMostStages = 8;
  if (!config.has(key)) {
    return;
  }
  const std::vector<double> numbers = config.numbers(key);
  const auto isValid = [limits](double own) {
    return own >= static_cast<double>(limits.begin) && own <= static_cast<double>(limits.end) &&
           own == std::floor(own);
  };
  if (numbers.empty() || numbers.size() > kMostStages || !std::ranges::all_of(numbers, isValid)) {
    config.refuseKey(key, fmt::format("must list up to {} whole numbers from {} to {}", kMostStages,
                                      limits.begin, limits.end));
  }
  counts.assign(numbers.begin(), numbers.end());
}

}  // namespace

Architecture readResNet(const ConfigFile& config) {
  requireClass(config, {"ForImageClassification"}, kClassifiersOnly);
  config.allowOnly("hidden_act", {R"("relu")"});
  config.allowOnly("layer_type", {R"("bottleneck")", R"("basic")"});
  config.ignoreKeys({"out_features", "out_indices", "stage_names"});
  ResNetShape shape;
  shape.channels = config.count("num_channels", kMostLayers, shape.channels);
  shape.stemWidth = config.count("embedding_size", kMostExtent, shape.stemWidth);
  readCounts(config, "hidden_sizes", {4, kMostExtent}, shape.widths);
  readCounts(config, "depths", {1, kMostLayers}, shape.depths);
  if (shape.depths.size() != shape.widths.size()) {
    config.refuseKey("depths", "must have as many entries as hidden_sizes");
  }
  shape.hasBottlenecks = config.text("layer_type", "bottleneck") == "bottleneck";
  shape.shrinksInFirstStage = config.flag("downsample_in_first_stage");
  config.allowOnly("downsample_in_bottleneck", {"false"});
  shape.classes = classCountIn(config);
  return {shape};
}

}  // namespace taper
