#pragma once

#include "engine/export/target.h"
#include "engine/present/table.h"

namespace taper {

/// Says what a target will run under this recipe, with a row for each scheme that some layers have.
Table exportSummary(LoadedModel& model, const Recipe& recipe);

/// Returns what writing takes, once the recipe is fitted.
Workload exportWorkload(const LoadedModel& model, const Recipe& recipe, const ExportTarget& target);

struct ExportResult {
  Recipe recipe;  ///< As it was fitted.
  Table summary;
  std::size_t bytes = 0;  ///< Of the weights' file.
  double bitsPerWeight = 0;
  std::vector<std::string> notes;
  std::string model;  ///< The original's title.
};

/// Fits the recipe, and writes a model folder for the target, a layer at a time. Throws InputError
/// before any work if the target cannot run the recipe. It then leaves `folder` as it was.
ExportResult exportModel(LoadedModel& model, const Recipe& recipe, const ExportTarget& target,
                         const Path& folder, const Job& job);

}  // namespace taper
