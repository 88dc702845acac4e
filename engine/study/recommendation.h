#pragma once

#include "engine/study/study_run.h"

namespace taper {

/// The recipe that a study's measurements speak for. docs/report.md has the rule.
struct Recommendation {
  Entrant entrant;
  ShownRecipe recipe;
  Entrant baseline;
  std::optional<Entrant> rival;  ///< The best recipe in another format.
  std::string command;           ///< Writes the checkpoint.
  ReportSection section;
};

/// Returns nothing unless some run has measured a narrow recipe on a model.
std::optional<Recommendation> recommend(const RunLog& log);

Json toJson(const Recommendation& recommendation);

}  // namespace taper
