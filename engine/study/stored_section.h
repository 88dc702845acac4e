#pragma once

#include <nlohmann/json_fwd.hpp>

#include "engine/present/report.h"

namespace taper {

// A study keeps each run's section whole, with its tables and charts, so that a report needs
// neither the sources nor the code that made the run. A key that is missing reads as its default.

nlohmann::json sectionToJson(ReportSection section);

/// Throws InputError or the JSON library's error for a section that could not be drawn.
ReportSection sectionFromJson(const nlohmann::json& json);

}  // namespace taper
