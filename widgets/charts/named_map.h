#pragma once

#include <qcustomplot.h>

#include "engine/present/chart.h"
#include "widgets/style/theme.h"

namespace taper {

/// Draws a grid whose cells have names, as separate tiles, and sets up its colour scale.
void drawNamedMap(QCustomPlot& plot, QCPColorScale& colorScale, const CellGrid& grid,
                  const Theme& theme);

}  // namespace taper
