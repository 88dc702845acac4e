#pragma once

#include "engine/evaluation/model_results.h"
#include "engine/models/loaded_model.h"

namespace taper {

Workload sensitivityWorkload(LoadedModel& model);

/// Turns one recipe's gradient scores into a ranking of its layers.
Sensitivity estimatedSensitivity(const Recipe& recipe, const std::string& sample,
                                 const Quality& reference, std::span<const std::string> layers,
                                 std::span<const LayerHarm> harms);

/// Ranks a recipe's layers on an excerpt of the data, and returns results without scores. It
/// estimates them from gradients, or if the settings say so, tries each one twice: as the only
/// quantized layer, and as the only one in FP32.
ModelResults rankLayers(LoadedModel& model, const Recipe& recipe, const OnResults& onResults,
                        const Job& job);

}  // namespace taper
