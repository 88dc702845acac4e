#pragma once

#include "engine/models/loaded_model.h"

namespace taper {

/// Returns the model's weights as GPTQ has left them under a fitted recipe, with its other steps
/// undone, for training to start from. It returns null if the recipe has no GPTQ.
std::shared_ptr<const ParameterSource> gptqStartOf(LoadedModel& model, const Recipe& recipe);

}  // namespace taper
