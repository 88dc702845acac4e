#include "engine/tuning/layer_staircase.h"

#include <algorithm>

#include "engine/analysis/best_scales.h"
#include "engine/analysis/precision_charts.h"
#include "engine/evaluation/recording.h"

namespace taper {

Chart layerStaircase(LoadedModel& model, const std::string& layer, Role role, const Recipe& recipe,
                     const Job& job) {
  const ModelData& data = model.data();
  const Sample sample =
      data.excerptOf(data.windowsOf(ModelData::Part::All), model.settings().sensitivityTokens);
  Dataset recording = recordLayers(model, sample, {patternFor(layer)}, job);
  std::erase_if(recording.tensors, [role](const Tensor& own) { return own.role != role; });
  if (recording.tensors.empty()) {
    return {.message = "No input of the sample reaches this layer."};
  }
  std::vector recipes{prepareForRecipe(recording, model, layer, recipe)};
  const Quantization how = recipes.front().quantizationFor(recording.tensors.front());
  const bool canMove = how.hasMovableScale() && how.format->bits < 16;
  Workspace workspace(std::move(recording));
  if (canMove) {
    recipes.push_back(withBestScales(recipes.front(), workspace, {0}, job));
  }

  const TensorDetail detail = detailOf(workspace, 0, recipes, Effort::Exact, job);
  Chart chart = precisionChart(detail);
  chart.subtitle = detail.name;
  // The chart is small, and the zones show where the largest value lies.
  std::erase_if(chart.series, [](const Series& own) { return own.style == Series::Style::Mark; });
  if (detail.variants.size() > 1) {
    chart.series[0].name = "Default";
    chart.series[1].name = "Best scale";
  }
  return chart;
}

}  // namespace taper
