#pragma once

#include "engine/evaluation/quality.h"
#include "engine/models/loaded_model.h"

namespace taper {

/// The divergence that rounding one layer's weights, and its input, is expected to cause.
struct LayerHarm {
  double weights = 0;
  double input = 0;
  // These two are the sums of the squared errors themselves.
  double weightNoise = 0;
  double inputNoise = 0;

  double total() const { return weights + input; }
};

/// Where the energy of a layer's operands lies, which is the sum of their squares.
struct LayerEnergy {
  static constexpr std::size_t kNamedChannels = 3;

  double weights = 0;
  double input = 0;
  std::vector<std::size_t> channels;  ///< The input's strongest channels, the strongest first.
  double ofChannels = 0;              ///< The energy in those.
  double ofRow = 0;                   ///< The energy of the input's strongest row in each pass.
  std::size_t inputs = 0;
};

struct GradientScores {
  Quality reference;                           ///< FP32's own, on the sample.
  std::vector<std::vector<LayerHarm>> layers;  ///< By recipe, and then by layer.
  std::vector<LayerEnergy> energies;           ///< By layer.
};

Workload gradientWorkload(const LoadedModel& model);

/// Estimates what every layer costs under each of these fitted recipes, from one forward and one
/// backward pass over the sample, a stage at a time. The estimates of the layers add up.
GradientScores scoreByGradients(LoadedModel& model, const Sample& sample,
                                std::span<const Recipe> recipes, const Job& job);

}  // namespace taper
