#pragma once

#include "engine/calibration/seen_inputs.h"
#include "engine/recipe/quantization.h"

namespace taper {

/// Gives one layer's steps their parameters. Where a step has several candidates, or is optional,
/// it tries them on some of the layer's inputs and outputs, and keeps the one of least error.
class StepFitter {
public:
  StepFitter(const SeenInputs& seen, std::span<const float> weights);

  /// Returns the steps with parameters for all that take some. One that is not kept is left out.
  RecipeSteps fitted(const RecipeSteps& steps, const Quantization& ofWeights,
                     const Quantization& ofInput);

private:
  struct Trial {
    RecipeSteps steps;
    Quantization ofWeights;
    Quantization ofInput;

    bool operator==(const Trial&) const = default;
  };

  ChannelStatistics statisticsAfter(const RecipeSteps& steps) const;
  double errorOf(const Trial& trial);

  std::size_t columns_;
  SeenInputs::Probe inputs_;
  std::vector<float> weights_;  ///< Some of the rows.
  std::vector<float> wanted_;
  ChannelStatistics maxima_;
  std::vector<std::pair<Trial, double>> tried_;
};

}  // namespace taper
