#pragma once

#include "engine/evaluation/model_results.h"
#include "engine/models/loaded_model.h"

namespace taper {

/// A callback that gets a short description of each step as it starts. It may be empty.
using OnStep = std::function<void(const std::string&)>;

/// For each recipe, fits the candidates that the settings' methods make of it, and scores their
/// layers from gradients. It then takes the closest mixture within the bits, or else the smallest
/// within the budget. All choices use the first half of the data. The results, of every method and
/// some mixtures, use the second.
ModelResults tune(LoadedModel& model, const std::vector<Recipe>& recipes, const OnStep& onStep,
                  const OnResults& onResults, const Job& job);

}  // namespace taper
