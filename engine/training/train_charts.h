#pragma once

#include "engine/present/chart.h"
#include "engine/training/run_record.h"

namespace taper {

/// The charts from Scales on show some of the network's tensors, for the first seed.
enum class TrainChartKind : std::uint8_t {
  Loss,
  Validation,
  GradientNorm,
  LossScale,
  Time,
  Speedup,
  Memory,
  Scales,
  Amax,
  LayerScales,
  LayerAmax,
  Underflow,
  Overflow,
  Errors,
};

/// The charts' names on the command line, indexed by TrainChartKind.
inline constexpr std::array<std::string_view, 14> kTrainChartNames{
    "loss",   "validation", "gradient-norm", "loss-scale", "time",      "speedup",  "memory",
    "scales", "amax",       "layer-scales",  "layer-amax", "underflow", "overflow", "errors"};

inline constexpr const char* kDefaultChartTensors = "output-gradient";

/// `tensors` is a role's name, or a pattern of names.
Chart trainChart(const TrainingRecord& training, TrainChartKind kind, const std::string& tensors);

/// Returns the indices of the sites that a role's name or a pattern selects.
std::vector<std::size_t> sitesNamed(std::span<const SiteId> sites, const std::string& tensors);

// The rest is shared by the files that make these charts.

/// Returns an empty series with the recipe's name and colour.
Series recipeSeries(const TrainingRecord& training, std::size_t recipe, Series::Style style);
Axis stepAxis(const TrainingRecord& training);
Chart siteChart(const TrainingRecord& training, TrainChartKind kind, const std::string& tensors);

}  // namespace taper
