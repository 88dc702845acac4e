#pragma once

#include <vector>

#include "engine/charts/chart.h"
#include "kernels/statistics/magnitude_histogram.h"

namespace taper {

struct ErrorCurve {
  Series series;  ///< Without points.
  const MagnitudeHistogram* errors = nullptr;
};

/// The sizes of errors on a log2 axis, without a title.
Chart errorHistogramOf(const std::vector<ErrorCurve>& curves);

}  // namespace taper
