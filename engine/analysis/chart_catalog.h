#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "engine/analysis/heat_map.h"
#include "engine/analysis/model_analysis.h"
#include "engine/analysis/model_charts.h"
#include "engine/present/chart.h"

namespace taper {

/// The first four kinds of chart show the whole model, and the rest show one tensor.
enum class ChartKind : std::uint8_t {
  Map,
  Worst,
  Ranking,
  ModelScales,
  Precision,
  Errors,
  Sweep,
  Scales,
  ReplayScales,
  ReplayErrors,
  ValueMap,
  ErrorMap,
};

/// The names of the kinds on the command line, indexed by ChartKind.
inline constexpr std::array<std::string_view, 12> kChartKindNames{
    "map",   "worst",  "ranking", "model-scales",  "precision", "errors",
    "sweep", "scales", "replay",  "replay-errors", "value-map", "error-map"};

struct ChartRequest {
  ChartKind kind = ChartKind::Worst;
  ModelRequest model;
  std::size_t tensor = 0;
  TensorFigure mapFigure = TensorFigure::Sqnr;
  std::optional<Slice> slice;  ///< By default the plane through the worst element.
};

/// Makes any chart of the Tensors page, with exact figures wherever the tensors can be read.
Chart exactChart(Workspace& workspace, const ChartRequest& request, const Job& job);

}  // namespace taper
