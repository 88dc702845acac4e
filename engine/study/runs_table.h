#pragma once

#include "engine/study/study_run.h"

namespace taper {

/// Lists every row of every run's outcomes, the oldest run first.
std::vector<RunRow> outcomesIn(const RunLog& log);

/// Shows those rows, whose `tensor` is their place in that list. Each figure is followed by its
/// difference from the baseline's, if that has such a figure.
Table runsTable(const RunLog& log);

/// Returns a sentence on what has become of a run's sources, or nothing if they are unchanged.
std::string freshnessText(const StudyRun& run);

}  // namespace taper
