#pragma once

#include "engine/evaluation/result_tables.h"

namespace taper {

/// Returns what a recommendation needs of a run's scores. `kept` are the recipes that its section
/// has kept, which alone can be exported.
Contest modelContest(const ModelRun& run, const ModelResults& results,
                     std::span<const ShownRecipe> kept);

}  // namespace taper
