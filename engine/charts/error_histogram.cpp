#include "engine/charts/error_histogram.h"

#include <algorithm>
#include <numeric>

#include "engine/charts/precision_charts.h"
#include "engine/text.h"

namespace taper {

Chart errorHistogramOf(const std::vector<ErrorCurve>& curves) {
  Chart chart{.x = {.title = "Absolute error", .scale = Axis::Scale::Log2},
              .y = {.title = "% of values per octave", .fromZero = true}};
  Interval occupied{kInfinity, 0};
  double leastTop = kInfinity;
  for (const ErrorCurve& curve : curves) {
    const std::vector<std::uint64_t>& counts = curve.errors->counts;
    Series& series = chart.series.emplace_back(curve.series);
    series.points = densityPoints(*curve.errors);
    const std::uint64_t total = std::reduce(counts.begin(), counts.end());
    if (counts[0] * 1000 > total) {
      series.remark += " (" + shareText(counts[0], total) + " exact)";
    }
    if (!series.points.empty()) {
      occupied = {std::min(occupied.from, series.points.front().x),
                  std::max(occupied.to, series.points.back().x)};
      leastTop = std::min(leastTop, series.points.back().x);
    }
  }
  if (occupied.to == 0) {
    chart.message = "No finite value has a finite error.";
  } else {
    // The tail of tiny errors is long and says little.
    chart.x.range = {std::max(occupied.from, leastTop * 0x1p-20) / 2, occupied.to * 2};
  }
  return chart;
}

}  // namespace taper
