#include "widgets/charts/readout.h"

#include <algorithm>
#include <cmath>

#include <qcustomplot.h>

#include "widgets/charts/series_style.h"
#include "widgets/style/qt_text.h"

namespace taper {
namespace {

QString labelled(const std::string& label, double value) {
  return qtText(label + ": " + numberText(value));
}

QString coordinate(const Axis& axis, double value) {
  return axis.scale == Axis::Scale::Categories ? qtText(axis.categories.at(std::lround(value)))
                                               : labelled(axis.title, value);
}

QString cellText(const CellGrid& grid, double x, double y) {
  const auto cellAlong = [](double position, std::size_t first, std::size_t perCell) {
    return std::floor((position + 0.5 - static_cast<double>(first)) / static_cast<double>(perCell));
  };
  const double across = cellAlong(x, grid.firstColumn, grid.columnsPerCell);
  const double down = cellAlong(y, grid.firstRow, grid.rowsPerCell);
  if (across < 0 || down < 0 || across >= static_cast<double>(grid.width) ||
      down >= static_cast<double>(grid.height)) {
    return {};
  }
  const auto row = static_cast<std::size_t>(down);
  const auto column = static_cast<std::size_t>(across);
  const QString place = QString("[%1, %2]")
                            .arg(grid.firstRow + row * grid.rowsPerCell)
                            .arg(grid.firstColumn + column * grid.columnsPerCell);
  const bool pooled = grid.rowsPerCell * grid.columnsPerCell > 1;
  return QString("%1%2\n%3: %4")
      .arg(pooled ? QString("Largest of %1×%2 from ").arg(grid.rowsPerCell).arg(grid.columnsPerCell)
                  : "",
           place, qtText(grid.title),
           QString::number(grid.values[row * grid.width + column], 'g', 7));
}

Readout namedCellAt(const CellGrid& grid, double x, double y) {
  const double column = std::round(x);
  const double row = std::round(y);
  const auto width = static_cast<double>(grid.width);
  if (column < 0 || row < 0 || column >= width || row >= static_cast<double>(grid.height)) {
    return {};
  }
  const auto cell = static_cast<std::size_t>(row * width + column);
  if (grid.names[cell].empty()) {
    return {};
  }
  return {qtText(grid.names[cell]) + '\n' + labelled(grid.title, grid.values[cell]),
          grid.tensors.empty() ? std::nullopt : std::optional(grid.tensors[cell])};
}

bool hasDots(const Series& series) {
  using enum Series::Style;
  return series.style == Dots || series.style == Mark || series.style == Events ||
         series.style == Curve;
}

QString barsAt(const Chart& chart, double y) {
  QStringList lines;
  for (const Series& series : chart.series) {
    for (const Point& point : series.points) {
      if (series.style == Series::Style::Bars && std::fabs(point.y - y) <= kBarThickness / 2) {
        lines << coordinate(chart.y, point.y)
              << labelled(series.name + " · " + chart.x.title, point.x);
      }
    }
  }
  lines.removeDuplicates();
  return lines.join('\n');
}

Readout nearestDot(const Chart& chart, const QCustomPlot& plot, QPointF position) {
  Readout readout;
  double nearest = 12;
  for (const Series& series : chart.series) {
    if (!hasDots(series)) {
      continue;
    }
    for (const Point& point : series.points) {
      const double distance = std::hypot(
          plot.xAxis->coordToPixel(point.x) - position.x(),
          (series.onSecondAxis ? plot.yAxis2 : plot.yAxis)->coordToPixel(point.y) - position.y());
      if (distance < nearest) {
        nearest = distance;
        QStringList lines{qtText(series.name), qtText(point.note),
                          series.onSecondAxis ? QString() : coordinate(chart.y, point.y),
                          point.whisker ? labelled(chart.whiskerTitle, *point.whisker) : QString(),
                          coordinate(chart.x, point.x)};
        lines.removeAll("");
        readout = {lines.join('\n'), point.tensor};
      }
    }
  }
  return readout;
}

QString linesAt(const Chart& chart, double x) {
  QStringList lines;
  for (const Series& series : chart.series) {
    if (hasDots(series) || series.style == Series::Style::Bars) {
      continue;
    }
    const auto after = std::ranges::upper_bound(series.points, x, {}, &Point::x);
    if (after != series.points.begin() && after != series.points.end()) {
      const Axis& axis = series.onSecondAxis && chart.secondY ? *chart.secondY : chart.y;
      lines << labelled(series.name + " · " + axis.title, std::prev(after)->y);
    }
  }
  return lines.isEmpty() ? QString() : labelled(chart.x.title, x) + '\n' + lines.join('\n');
}

}  // namespace

Readout readoutAt(const Chart& chart, const QCustomPlot& plot, QPointF position) {
  if (!plot.xAxis->axisRect()->rect().contains(position.toPoint())) {
    return {};
  }
  const double x = plot.xAxis->pixelToCoord(position.x());
  const double y = plot.yAxis->pixelToCoord(position.y());
  if (chart.cells) {
    return chart.cells->names.empty() ? Readout{cellText(*chart.cells, x, y)}
                                      : namedCellAt(*chart.cells, x, y);
  }
  const Readout dot = nearestDot(chart, plot, position);
  return dot.text.isEmpty() ? Readout{linesAt(chart, x) + barsAt(chart, y)} : dot;
}

}  // namespace taper
