#pragma once

#include "engine/evaluation/quality.h"
#include "engine/models/loaded_model.h"

namespace taper {

/// The divergence that rounding one layer's weights, and its input, is expected to cause.
struct LayerHarm {
  double weights = 0;
  double input = 0;

  double total() const { return weights + input; }
};

struct GradientScores {
  Quality reference;                           ///< FP32's own, on the sample.
  std::vector<std::vector<LayerHarm>> layers;  ///< By recipe, and then by layer.
};

Workload gradientWorkload(const LoadedModel& model);

/// Estimates what every layer costs under each of these fitted recipes, from one forward and one
/// backward pass over the sample, a stage at a time. The estimates of the layers add up.
GradientScores scoreByGradients(LoadedModel& model, const Sample& sample,
                                std::span<const Recipe> recipes, const Job& job);

}  // namespace taper
