#pragma once

// A model folder that Taper writes holds the original's config and tokenizer, model.safetensors,
// and the recipe that made it.

#include <nlohmann/json_fwd.hpp>

#include "engine/models/pretrained_model.h"

namespace taper {

/// Returns the model's config, for weights that are no longer in another tool's layout.
nlohmann::json savedConfigOf(const PretrainedModel& source);

/// Writes a model folder, whole or not at all. `write` fills a temporary folder with all but the
/// files that are copied from `source`.
void writeModelFolder(const PretrainedModel& source, const Path& folder,
                      const std::function<void(const Path& staging)>& write);

/// Returns the layer whose weights these are, or null. A tied layer owns none.
const LayerEntry* layerOwning(const Parameter& parameter, const NetworkContext& net);

/// Saves the parameters in FP32, with each adapter merged into the weights that it ran on.
void saveTrainedModel(const PretrainedModel& source, NetworkContext& net, const Recipe& recipe,
                      const Path& folder, const Job& job);

}  // namespace taper
