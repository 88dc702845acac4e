#pragma once

#include "engine/evaluation/row_scores.h"
#include "engine/models/loaded_model.h"

namespace taper {

/// A model under one recipe.
struct Contender {
  LoadedModel* model = nullptr;
  RecipePlans plans;
};

/// What one contender made of one pass.
struct PassScores {
  RowScores rows;
  /// The time through the model and its loss, without loading and quantizing the weights.
  double milliseconds = 0;
  std::vector<float> forecasts;
};

/// Returns what it takes to run the contenders on one pass. Their last layer goes in pieces of the
/// vocabulary wherever that gives the same figures.
Workload workloadOf(std::span<const Contender> contenders);

/// Runs the contenders on the same passes, and scores each against the first. It goes a stage at a
/// time, so that each weight is read once and quantized once for each recipe. The result is indexed
/// by the contender and then by the pass.
std::vector<std::vector<PassScores>> runSideBySide(std::span<const Contender> contenders,
                                                   std::span<const Sample> passes, const Job& job);

}  // namespace taper
