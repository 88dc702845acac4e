#pragma once

#include "engine/evaluation/model_results.h"
#include "engine/models/loaded_model.h"

namespace taper {

/// Returns results that describe the model and its data, but have no scores yet.
ModelResults emptyResults(LoadedModel& model);

/// Runs FP32 and the recipes on a few passes at a time, so that memory does not grow with the
/// sample. The entries of `wanted` need only their fitted recipe, format and family set.
ModelResults scoreRecipes(LoadedModel& model, const Sample& sample, std::vector<RecipeScore> wanted,
                          const OnResults& onResults, const Job& job);

/// Returns what `evaluate` takes.
Workload workloadOf(LoadedModel& model, std::vector<Recipe> recipes);

/// Fits the recipes, and scores them on as many windows as the settings ask for, from all the data
/// that they were not calibrated on. A quantized checkpoint is scored too, under its own scheme.
ModelResults evaluate(LoadedModel& model, const std::vector<Recipe>& recipes,
                      const OnResults& onResults, const Job& job);

}  // namespace taper
