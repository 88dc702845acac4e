#pragma once

#include <array>

#include "engine/evaluation/model_results.h"
#include "engine/present/chart.h"

namespace taper {

enum class QualityChartKind : std::uint8_t {
  Frontier,
  Divergence,
  Speed,
  Tradeoff,
  Forecast,
  Layers,
  Ranking,
  Map
};

/// The charts' names on the command line, indexed by QualityChartKind.
inline constexpr std::array<std::string_view, 8> kQualityChartNames{
    "frontier", "divergence", "speed", "tradeoff", "forecast", "layers", "ranking", "map"};

constexpr bool showsSensitivity(QualityChartKind kind) {
  return kind >= QualityChartKind::Layers;
}

Axis divergenceAxis(bool forecasts);

/// In the charts of layers, a point's `tensor` is an index into `Sensitivity::layers`.
Chart qualityChart(const ModelResults& results, QualityChartKind kind);

}  // namespace taper
