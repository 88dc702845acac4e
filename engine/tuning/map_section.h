#pragma once

#include "engine/present/report.h"
#include "engine/tuning/harm_map.h"

namespace taper {

/// Makes a report's section on a mixture's predictions.
ReportSection mapSection(const ModelSetup& setup, const HarmMap& map, const MixRequest& request,
                         std::span<const RecipeScore> measured);

}  // namespace taper
