#pragma once

// Each kind of step has its own file here. docs/steps.md explains them.

#include "engine/recipe/steps.h"

namespace taper {

/// SmoothQuant multiplies a layer's weights by a factor for each input, and divides its inputs. The
/// amount is α; without one, it is searched for in each layer.
const StepKind& smoothingStep();
/// Rotates each run of inputs, and of weights, by a Hadamard matrix. The amount is the longest run.
const StepKind& hadamardStep();
/// Takes each input's mean off before rounding. The weights' product with the means is a bias.
const StepKind& centringStep();
/// Keeps some inputs, and their weights, in BF16. The amount is their share of all inputs.
const StepKind& outliersStep();

// These two have no parameters, and calibration carries them out.

/// Fixes the one scale of an input or a cache at what calibration saw. It becomes a setting.
inline const StepKind& staticScaleStep() {
  static const StepKind kKind{.key = "static", .adjective = "static"};
  return kKind;
}

/// Rounds the weights a column at a time, and moves each error onto the columns that are left. The
/// amount is the damping.
inline const StepKind& gptqStep() {
  static const StepKind kKind{.key = "gptq",
                              .adjective = "compensated",
                              .amounts = std::pair(1e-4F, 10.0F),
                              .simulated = {Role::Weight}};
  return kKind;
}

}  // namespace taper
