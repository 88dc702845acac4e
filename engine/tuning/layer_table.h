#pragma once

#include "engine/models/loaded_model.h"

namespace taper {

/// Returns a CSV table of how the recipe quantizes each linear layer, with one line for its weights
/// and one for its input. docs/models.md describes the columns.
std::string layerTableCsv(LoadedModel& model, const Recipe& wanted, const Job& job);

}  // namespace taper
