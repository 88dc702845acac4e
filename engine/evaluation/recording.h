#pragma once

#include "engine/models/loaded_model.h"

namespace taper {

constexpr Workload kRecordingWorkload{.wholeHead = true, .goesBack = true, .streams = 3};

/// Runs the first pass of `sample` forward and back in FP32. For each layer whose name matches a
/// pattern, it keeps the weights, the input, and the gradients of the mean loss. The pattern
/// "outputs" keeps the logits or the forecasts. Throws InputError for a pattern without a match.
Dataset recordLayers(LoadedModel& model, const Sample& sample,
                     const std::vector<std::string>& patterns, const Job& job);

/// The channels of a recorded activation that have the largest magnitudes.
struct Outliers {
  std::string tensor;
  float amax = 0;
  float medianAmax = 0;               ///< The median of the channels' amaxes.
  std::vector<std::size_t> channels;  ///< The few with the greatest amax, the greatest first.
};

std::vector<Outliers> outliersIn(const Dataset& recording, const Job& job);

/// Prepares a recording of one layer to show what `recipe` does to it in the model. It applies the
/// recipe's steps to the recording, and returns the recipe to use on it. That has overrides where
/// the model treats a tensor specially, as it does the head and an FFN's hidden values.
Recipe prepareForRecipe(Dataset& recording, LoadedModel& model, const std::string& layer,
                        Recipe recipe);

}  // namespace taper
