#pragma once

#include "engine/models/loaded_model.h"
#include "engine/present/chart.h"

namespace taper {

/// Records one pass of the model, and charts a layer's weights or input under the staircase of
/// the recipe's format: at the recipe's own scale, and beside it at the scale of least error.
Chart layerStaircase(LoadedModel& model, const std::string& layer, Role role, const Recipe& recipe,
                     const Job& job);

}  // namespace taper
