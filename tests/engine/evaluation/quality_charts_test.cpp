#include "engine/evaluation/quality_charts.h"

#include <gmock/gmock.h>

namespace taper {
namespace {

TEST(LayerChart, LeavesOutALayerThatCostsNextToNothing) {
  ModelResults results;
  results.sensitivity.emplace().whole.divergence = 0.01;
  for (const double divergence : {1e-3, 1e-6, 1e-13}) {
    results.sensitivity->layers.emplace_back().alone.divergence = divergence;
  }
  const Chart chart = qualityChart(results, QualityChartKind::Layers);
  EXPECT_EQ(chart.series.at(1).points.size(), 2);
  EXPECT_THAT(chart.subtitle, testing::HasSubstr("1 layer below the axis"));
}

}  // namespace
}  // namespace taper
