#pragma once

#include "engine/pretrained/loaded_model.h"

namespace taper {

/// Runs the first pass of `sample` forward and back in FP32. For each layer whose name matches a
/// pattern, it keeps the weights, the input, and the gradients of the mean loss. The pattern
/// "outputs" keeps the logits or the forecasts. Throws InputError for one that matches nothing.
Dataset recordLayers(LoadedModel& model, const Sample& sample,
                     const std::vector<std::string>& patterns, const Job& job);

/// The columns of a recorded activation that stand out.
struct Outliers {
  std::string tensor;
  float amax = 0;
  float medianAmax = 0;               ///< Over its channels.
  std::vector<std::size_t> channels;  ///< The few greatest, in that order.
};

std::vector<Outliers> outliersIn(const Dataset& recording, const Job& job);

}  // namespace taper
