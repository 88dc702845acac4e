#pragma once

#include <qcustomplot.h>

#include "engine/present/chart.h"
#include "widgets/style/theme.h"

namespace taper {

/// Returns the chart with axes that would hold the other chart as well.
Chart withRoomFor(Chart chart, const Chart& other);

/// Draws a Chart. The same code draws it on screen and in an exported file.
class ChartPlot : public QCustomPlot {
public:
  explicit ChartPlot(QWidget* parent = nullptr);

  /// Builds the plot to fit `size`, without painting it.
  void compose(const Chart& chart, const Theme& theme, QSize size);

private:
  void composeHeading(const Chart& chart, const Theme& theme, QSize size);
  void composeAxes(const Chart& chart, const Theme& theme, QSize size);
  void composeColorScale(const Chart& chart, const Theme& theme);
  void addZone(const Zone& zone, const Theme& theme, int room);
  void addMessage(const QString& text, const Theme& theme);
  void fillLegend(const std::vector<QCPGraph*>& graphs, const Theme& theme, int width);

  QCPTextElement* title_;
  QCPTextElement* subtitle_;
  QCPLayoutGrid* body_;
  QCPMarginGroup* margins_;
  QCPColorScale* colorScale_ = nullptr;
};

}  // namespace taper
