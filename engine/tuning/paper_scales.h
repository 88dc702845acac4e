#pragma once

#include "engine/models/loaded_model.h"

namespace taper {

/// Calibrates by Algorithm 1 of the HiF8 paper. For each layer in turn, it fixes the input and
/// weight scales whose output is closest to FP32's. The input comes from the calibrated layers.
///
/// HiF8 tries the paper's scales, 2^-4 to 2^5, for each operand. Those would be unfair to other
/// formats, which try ten scales around the one that their amax gives; an MX format tries its two
/// rules. The sample runs as one batch.
Recipe calibrated(LoadedModel& model, Recipe recipe, const Sample& sample, const Job& job);

}  // namespace taper
