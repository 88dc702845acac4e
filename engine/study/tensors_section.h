#pragma once

#include "engine/analysis/model_analysis.h"
#include "engine/present/report.h"
#include "engine/study/study.h"

namespace taper {

/// Makes a report's section on the tensors that match any of `patterns`, or on all if it is empty.
/// Figures are exact wherever tensors can be read. Throws InputError if no tensor has figures.
ReportSection tensorsSection(const Document& document, const std::vector<std::string>& patterns,
                             bool countsAll, const Job& job);

/// Returns the section's main finding.
std::string tensorsHeadline(const ModelAnalysis& model);

}  // namespace taper
