#pragma once

#include "engine/export/export.h"
#include "engine/present/report.h"

namespace taper {

/// An export as it was asked for. The settings name the target.
struct ExportRun {
  ModelSetup setup;
  Recipe recipe;
  Path folder;
};

Json toJson(const ExportRun& run, const ExportResult& result);

ReportSection exportSection(const ExportRun& run, const ExportResult& result);

}  // namespace taper
