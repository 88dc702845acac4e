#include "engine/analysis/chart_catalog.h"

#include "engine/analysis/model_charts.h"
#include "engine/analysis/precision_charts.h"
#include "engine/analysis/replay.h"
#include "engine/analysis/tensor_charts.h"
#include "kernels/base/input_error.h"

namespace taper {
namespace {

/// Falls back to an estimate, because a study may have a tensor's sketch when its file is gone.
TensorDetail bestDetail(Workspace& workspace, std::size_t tensor, const ModelRequest& model,
                        const Job& job) {
  try {
    return detailOf(workspace, tensor, model.recipes, Effort::Exact, job);
  } catch (const InputError&) {
    return detailOf(workspace, tensor, model.recipes, Effort::Instant, job);
  }
}

Chart mapChart(Workspace& workspace, std::size_t tensor, const TensorDetail& detail,
               const ChartRequest& request, const Job& job) {
  const std::optional<Shape> worst = detail.worstIndices();
  const HeatMapRequest map{
      detail.variants.front().analysis.quantization,
      request.slice.value_or(Slice::through(detail.shape, worst.value_or(Shape{}))),
      request.kind == ChartKind::ErrorMap};
  return heatMapChart(heatMapOf(workspace, tensor, map, job), worst);
}

}  // namespace

Chart exactChart(Workspace& workspace, const ChartRequest& request, const Job& job) {
  const auto model = [&] { return analyzeModel(workspace, request.model, job); };
  switch (request.kind) {
    case ChartKind::Map:
      return tensorMapChart(model(), request.mapFigure);
    case ChartKind::Worst:
      return worstTensorsChart(model());
    case ChartKind::Ranking:
      return rankingChart(model());
    case ChartKind::ModelScales:
      return modelScalesChart(model());
    case ChartKind::ReplayScales:
      return replayScalesChart(
          replayOf(workspace, request.tensor, request.model.recipes.front(), job));
    case ChartKind::ReplayErrors:
      return replayErrorsChart(
          replayOf(workspace, request.tensor, request.model.recipes.front(), job));
    default:
      break;
  }

  const std::size_t tensor = request.tensor;
  const TensorDetail detail = bestDetail(workspace, tensor, request.model, job);
  switch (request.kind) {
    case ChartKind::Precision:
      return precisionChart(detail);
    case ChartKind::Errors:
      return errorHistogramChart(detail);
    case ChartKind::Sweep:
      return scaleSweepChart(detail);
    case ChartKind::Scales:
      return detail.hasOneScale() ? modelScalesChart(model(), tensor) : tensorScalesChart(detail);
    default:
      return mapChart(workspace, tensor, detail, request, job);
  }
}

}  // namespace taper
