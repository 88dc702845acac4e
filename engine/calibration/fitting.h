#pragma once

#include "engine/calibration/calibration_set.h"

namespace taper {

/// Returns what fitting steps on these windows takes.
Workload fittingWorkload(const LoadedModel& model, std::size_t passes);

/// Makes recipes ready to run on the model. Their steps get parameters, static scales become
/// settings, and GPTQ's weights are left with the model. All share one pass over the windows, in
/// FP32 and a stage at a time, so that no layer's result depends on another's format. What could
/// not be done in some layers is left out there, and the model gets a note.
std::vector<Recipe> fittedRecipes(LoadedModel& model, std::vector<Recipe> recipes,
                                  const CalibrationSet& calibration, const Job& job);

/// Does the same on the data that each recipe names, or else on `newCalibration`. It reads no data
/// for a recipe that needs none, or that this model has been given before.
std::vector<Recipe> fittedRecipes(LoadedModel& model, std::vector<Recipe> recipes, const Job& job);

/// Whether `fittedRecipes` would run the model for this recipe.
bool needsCalibration(LoadedModel& model, const Recipe& recipe);

/// Returns the steps that fitting would give a layer: those of the recipe that can act there.
RecipeSteps stepsWantedAt(const LoadedModel& model, const Recipe& recipe, const LayerEntry& layer);

/// Whether the recipe asks calibration to fix the scale of this input, or of this site of
/// attention.
bool awaitsStaticScale(const Recipe& recipe, const SiteId& site);

}  // namespace taper
