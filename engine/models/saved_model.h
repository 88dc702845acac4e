#pragma once

// A model folder that Taper writes holds the original's config and tokenizer, model.safetensors,
// and the recipe to run it under.

#include "engine/models/loaded_model.h"

namespace taper {

constexpr Workload kSavingWorkload{.wholeHead = true};

/// Saves the linear layers' weights as the recipe's codes and scales, and the rest as stored.
void saveQuantizedModel(LoadedModel& model, const Recipe& recipe, const Path& folder,
                        const Job& job);

/// Saves the parameters in FP32, with each adapter merged into the weights that it ran on.
void saveTrainedModel(const PretrainedModel& source, NetworkContext& net, const Recipe& recipe,
                      const Path& folder, const Job& job);

}  // namespace taper
