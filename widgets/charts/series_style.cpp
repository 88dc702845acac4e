#include "widgets/charts/series_style.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "widgets/charts/series_graph.h"
#include "widgets/style/qt_text.h"

namespace taper {
namespace {

QCPScatterStyle markerOf(const Series& series, const QColor& color) {
  constexpr std::array kShapes{QCPScatterStyle::ssPlusSquare,  QCPScatterStyle::ssCircle,
                               QCPScatterStyle::ssDiamond,     QCPScatterStyle::ssTriangle,
                               QCPScatterStyle::ssSquare,      QCPScatterStyle::ssTriangleInverted,
                               QCPScatterStyle::ssCrossCircle, QCPScatterStyle::ssCrossSquare};
  const bool small = series.points.size() > 40 || series.style == Series::Style::Curve;
  const double size = series.points.size() > 300 ? 3 : (small ? 5.5 : 9);
  // Markers of rival formats are hollow and larger, so that two equal results both stay visible.
  return {kShapes.at((std::max(1, styleIndexOf(series.format)) + 3 * series.variation) %
                     kShapes.size()),
          QPen(color, series.leading || size < 5 ? 1 : 1.5),
          series.leading || (series.format == nullptr && series.tone == Series::Tone::Plain)
              ? QBrush(color)
              : QBrush(),
          series.leading ? size : size * 1.25};
}

QPen lineOf(const Series& series, std::span<const Series> earlier, const QColor& color) {
  const bool isColorTaken = std::ranges::any_of(earlier, [&series](const Series& other) {
    return other.format == series.format && other.shade == series.shade &&
           other.style == series.style;
  });
  QPen pen(color, series.leading ? 3 : 2, Qt::SolidLine, Qt::FlatCap, Qt::RoundJoin);
  if (!series.leading && (!series.shaded || isColorTaken)) {
    const std::array<QList<qreal>, 3> dashes{{{1.5, 1}, {6, 1.5, 1, 1.5}, {3.5, 2}}};
    pen.setDashPattern(dashes.at((styleIndexOf(series.format) + series.variation) % dashes.size()));
  }
  return pen;
}

void addWhiskers(QCustomPlot& plot, const Series& series, const QColor& color) {
  for (const Point& point : series.points) {
    if (point.whisker) {
      auto* line = new QCPItemLine(&plot);
      line->start->setCoords(point.x, point.y);
      line->end->setCoords(point.x, *point.whisker);
      line->setPen(QPen(color, 1.25));
      line->setHead(QCPLineEnding(QCPLineEnding::esBar, 9));
    }
    if (point.band && series.hasErrorBars) {
      auto* bar = new QCPItemLine(&plot);
      bar->start->setCoords(point.x, point.band->from);
      bar->end->setCoords(point.x, point.band->to);
      bar->setPen(QPen(color, 1.25));
      bar->setHead(QCPLineEnding(QCPLineEnding::esBar, 12));
      bar->setTail(bar->head());
    }
  }
}

QColor seriesColor(const Series& series, const Theme& theme) {
  const std::array tones{theme.colorOf(series.format, series.shade), theme.neutral, theme.calm,
                         theme.warning};
  return tones.at(static_cast<std::size_t>(series.tone));
}

QColor barColor(const Series& series, const Format* format, const Theme& theme) {
  if (series.shaded) {
    return theme.colorOfPart(series.variation);
  }
  constexpr std::array kAlphas{255, 110, 45};
  return withAlpha(theme.colorOf(format), kAlphas.at(series.variation % kAlphas.size()));
}

QCPScatterStyle eventSign(const Series& series, const Theme& theme) {
  constexpr std::array kShapes{QCPScatterStyle::ssCross, QCPScatterStyle::ssSquare,
                               QCPScatterStyle::ssDiamond, QCPScatterStyle::ssTriangle,
                               QCPScatterStyle::ssCrossCircle};
  return {kShapes.at(series.variation % kShapes.size()),
          QPen(series.variation >= 3 ? theme.warning : theme.text, 1.5), Qt::NoBrush,
          series.variation == 0 ? 6.0 : 8.0 + 2 * series.variation};
}

/// Black on white shows on any colour of a map.
QCPScatterStyle mapSymbol(const Series& series) {
  constexpr std::array kShapes{QCPScatterStyle::ssSquare, QCPScatterStyle::ssTriangleInverted,
                               QCPScatterStyle::ssCircle, QCPScatterStyle::ssDiamond,
                               QCPScatterStyle::ssTriangle};
  const std::size_t index = series.variation;
  const bool isLight = index / kShapes.size() % 2 == 0;
  return {kShapes.at(index % kShapes.size()), QPen(isLight ? Qt::black : Qt::white, 1),
          QBrush(isLight ? Qt::white : Qt::black), 7};
}

void addBand(QCustomPlot& plot, const Series& series, const QColor& color) {
  QVector<QCPGraphData> lows;
  QVector<QCPGraphData> highs;
  for (const Point& point : series.points) {
    if (point.band) {
      lows.append({point.x, point.band->from});
      highs.append({point.x, point.band->to});
    }
  }
  if (lows.isEmpty()) {
    return;
  }
  const auto edge = [&plot](const QVector<QCPGraphData>& data) {
    QCPGraph* graph = plot.addGraph();
    graph->data()->set(data, true);
    graph->setPen(Qt::NoPen);
    graph->setLayer("grid");
    graph->setAntialiasedFill(false);
    return graph;
  };
  QCPGraph* band = edge(highs);
  band->setBrush(withAlpha(color, 45));
  band->setChannelFillGraph(edge(lows));
}

void addBars(QCustomPlot& plot, const Series& series, std::span<const Series> earlier,
             const Theme& theme) {
  for (const Point& point : series.points) {
    const double start = barStart(point, earlier);
    auto* bar = new QCPItemRect(&plot);
    bar->topLeft->setCoords(start, point.y - kBarThickness / 2);
    bar->bottomRight->setCoords(start + point.x, point.y + kBarThickness / 2);
    bar->setPen(Qt::NoPen);
    bar->setBrush(barColor(series, point.format, theme));
  }
}

}  // namespace

QColor withAlpha(QColor color, int alpha) {
  color.setAlpha(alpha);
  return color;
}

double barStart(const Point& bar, std::span<const Series> earlier) {
  double start = 0;
  for (const Series& series : earlier) {
    if (series.style == Series::Style::Bars) {
      const auto same = std::ranges::find(series.points, bar.y, &Point::y);
      start += same != series.points.end() ? same->x : 0;
    }
  }
  return start;
}

QCPGraph* drawSeries(QCustomPlot& plot, const Series& series, std::span<const Series> earlier,
                     const Theme& theme) {
  using enum Series::Style;
  QCPGraph* graph = new SeriesGraph(plot.xAxis, series.onSecondAxis ? plot.yAxis2 : plot.yAxis);
  graph->setName(qtText(series.name + series.remark));
  const bool steps = series.style == Steps || series.style == Area;
  QVector<QCPGraphData> drawn;
  for (const Point& point : series.points) {
    if (std::isfinite(point.x) && (std::isfinite(point.y) || series.style == Line)) {
      drawn.append({point.x, std::isfinite(point.y) ? point.y : qQNaN()});
    }
  }
  if (steps && !drawn.isEmpty()) {
    const double floor = graph->valueAxis()->range().lower;
    drawn.prepend({drawn.first().key, floor});
    drawn.append({drawn.last().key, floor});
  }
  graph->data()->set(drawn, steps || series.style == Line);
  graph->setAdaptiveSampling(drawn.size() > 5000);

  const QColor color = seriesColor(series, theme);
  if (!series.hasErrorBars) {
    addBand(plot, series, color);
  }
  addWhiskers(plot, series, color);
  graph->setLineStyle(steps ? QCPGraph::lsStepLeft : QCPGraph::lsNone);
  switch (series.style) {
    case Line:
      graph->setLineStyle(QCPGraph::lsLine);
      [[fallthrough]];
    case Steps:
      graph->setPen(lineOf(series, earlier, color));
      break;
    case Curve:
      graph->setLineStyle(QCPGraph::lsLine);
      graph->setPen(lineOf(series, earlier, color));
      graph->setScatterStyle(markerOf(series, color));

      break;
    case Bars:
      graph->data()->clear();
      graph->setScatterStyle(
          {QCPScatterStyle::ssSquare, Qt::NoPen, barColor(series, series.format, theme), 12});
      addBars(plot, series, earlier, theme);
      break;
    case Area:
      graph->setPen(QPen(theme.neutral));
      graph->setBrush(withAlpha(theme.neutral, 90));
      break;
    case Dots:
      graph->setScatterStyle(markerOf(series, color));
      break;
    case Events:
      graph->setScatterStyle(eventSign(series, theme));
      break;
    case Symbols:
      graph->setScatterStyle(mapSymbol(series));
      break;
    case Mark:
      graph->setScatterStyle({QCPScatterStyle::ssCircle, QPen(theme.text, 1.5), Qt::NoBrush, 11});
      break;
  }
  return graph;
}

}  // namespace taper
