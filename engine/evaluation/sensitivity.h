#pragma once

#include "engine/evaluation/model_results.h"
#include "engine/models/loaded_model.h"

namespace taper {

enum class LayerTrials : std::uint8_t { Alone, AloneAndWithout };

Workload sensitivityWorkload(LoadedModel& model);

/// Tries a recipe on the linear layers one by one, on as much of `sample` as the settings say. Each
/// trial reruns the model only from its layer's stage on. `onLayer` may be empty.
Sensitivity measureSensitivity(LoadedModel& model, const Recipe& recipe, const Sample& sample,
                               LayerTrials trials,
                               const std::function<void(const Sensitivity&)>& onLayer,
                               const Job& job);

/// Runs both kinds of trial on an excerpt of all the data, and returns results without scores.
ModelResults rankLayers(LoadedModel& model, const Recipe& recipe, const OnResults& onResults,
                        const Job& job);

}  // namespace taper
