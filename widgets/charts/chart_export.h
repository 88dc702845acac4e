#pragma once

#include <QImage>

#include "engine/charts/chart.h"

namespace taper {

/// A chart on white at twice its size, as a PNG has it.
QImage chartImage(const Chart& chart);

/// Writes PNG, SVG, PDF or CSV, by the path's suffix. If it throws, an earlier file stays whole.
void exportChart(const Chart& chart, const Path& path);

}  // namespace taper
