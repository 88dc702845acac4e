#pragma once

#include "engine/quantize/rounded_matrix.h"
#include "kernels/base/job.h"

namespace taper {

/// XᵀX of a layer's inputs, before any step, and how many rows it sums.
struct InputGram {
  std::vector<float> values;
  std::size_t rows = 0;
};

/// Rounds weights to a format of at most 8 bits by GPTQ (arXiv 2210.17323), after the other steps.
/// Returns nothing if XᵀX is singular, or close to it.
std::optional<RoundedMatrix> roundedByGptq(std::vector<float> weights, const Extents& extents,
                                           const RecipeSteps& steps,
                                           const Quantization& quantization, const InputGram& gram,
                                           const Job& job);

}  // namespace taper
