#pragma once

#include "engine/analysis/model_analysis.h"
#include "engine/present/chart.h"

namespace taper {

/// Charts the `count` tensors with the lowest SQNR, by name, with the formats side by side.
Chart worstTensorsChart(const ModelAnalysis& model, std::size_t count = 20);

/// The figures that can colour a map of tensors.
enum class TensorFigure : std::uint8_t { Sqnr, Underflow, Amax };
inline constexpr std::array kTensorFigureLabels{"SQNR (dB)", "Underflow (%)", "Amax"};

/// Maps the tensors that count by layer and kind, under the first recipe. A cell of several tensors
/// shows its worst.
Chart tensorMapChart(const ModelAnalysis& model, TensorFigure figure);

/// Charts every tensor's SQNR, worst first.
Chart rankingChart(const ModelAnalysis& model);

/// Charts the scale of each tensor that has a single one, with a ring around the tensor `marked`.
Chart modelScalesChart(const ModelAnalysis& model, std::optional<std::size_t> marked = {});

}  // namespace taper
