#pragma once

#include "engine/study/recommendation.h"

namespace taper {

/// Makes a report of a study: its recommendation, then the `live` sections, then every run. A live
/// section is left out if it repeats a run. There must be a section or a run.
Report studyReport(const RunLog& log, std::vector<ReportSection> live, const std::string& title);
/// This overload takes the result of `recommend(log)`, from a caller that needs it too.
Report studyReport(const RunLog& log, std::vector<ReportSection> live, const std::string& title,
                   const std::optional<Recommendation>& recommendation);

/// Returns what `taper report --json` says of each run.
Json runsJson(const RunLog& log);

}  // namespace taper
