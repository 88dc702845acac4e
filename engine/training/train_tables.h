#pragma once

#include "engine/present/json.h"
#include "engine/present/report.h"
#include "engine/present/table.h"
#include "engine/training/run_record.h"
#include "engine/training/training.h"

namespace taper {

/// Returns a row for each recipe, with the means over its seeds.
Table trainingTable(const TrainingRecord& training);
/// Returns a row for each mark. Consecutive skipped steps share one row.
Table marksTable(const TrainingRecord& training);

/// Returns a title such as "4-layer transformer of width 128 on tinyshakespeare.txt".
std::string trainingTitle(const TrainingRecord& training);
/// Returns sentences on the data, the device and how the matrix products ran.
std::vector<std::string> trainingNotes(const TrainingRecord& training);

std::string markName(Mark::Kind kind);

/// The mean and the extremes of a figure over a recipe's seeds. Any NaN makes the mean NaN.
struct OverSeeds {
  double mean = 0;
  double least = kInfinity;
  double greatest = -kInfinity;
};

OverSeeds overSeeds(std::span<const RunRecord> runs,
                    const std::function<double(const RunRecord&)>& figure);

Json toJson(const TrainingRecord& training);

/// `request` must be the request as it was when the training started.
ReportSection trainingSection(const TrainRequest& request, const TrainingRecord& training);

/// Returns the section's main finding.
std::string trainingHeadline(const TrainingRecord& training);

}  // namespace taper
