#include "widgets/charts/chart_plot.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "widgets/charts/axis_style.h"
#include "widgets/charts/cell_map.h"
#include "widgets/charts/named_map.h"
#include "widgets/charts/series_style.h"
#include "widgets/style/qt_text.h"

namespace taper {
namespace {

constexpr int kSideMargin = 12;
constexpr int kLegendIconWidth = 26;
/// The most pixels of width that the vertical axes take when their labels are numbers.
constexpr int kAxesWidth = 150;

/// Returns a font sized in pixels, so that a file looks the same wherever it was exported.
QFont chartFont(int pixels, bool bold = false) {
  QFont font = QApplication::font();
  font.setPixelSize(pixels);
  font.setBold(bold);
  font.setHintingPreference(QFont::PreferVerticalHinting);
  return font;
}

std::vector<double> coordinates(const Chart& chart, double Point::* which,
                                std::optional<bool> onSecondAxis) {
  std::vector<double> values;
  for (std::size_t index = 0; index < chart.series.size(); ++index) {
    const Series& series = chart.series[index];
    if (series.onSecondAxis != onSecondAxis.value_or(series.onSecondAxis)) {
      continue;
    }
    for (Point point : series.points) {
      point.x += barStart(point, std::span(chart.series).first(index));
      values.push_back(point.*which);
      if (point.whisker && which == &Point::y) {
        values.push_back(*point.whisker);
      }
      if (point.band && which == &Point::y) {
        values.insert(values.end(), {point.band->from, point.band->to});
      }
    }
  }
  return values;
}

/// Fits text to `width` by wrapping it once if `mayWrap` is set, and then by eliding its middle.
QString fittedText(const QString& text, const QFontMetrics& metrics, int width, bool mayWrap) {
  if (mayWrap && metrics.horizontalAdvance(text) > width) {
    const qsizetype fitting = metrics.elidedText(text, Qt::ElideRight, width).size() - 1;
    if (const qsizetype space = text.lastIndexOf(' ', fitting); space > 0) {
      return text.left(space) + '\n' +
             metrics.elidedText(text.mid(space + 1), Qt::ElideMiddle, width);
    }
  }
  return metrics.elidedText(text, Qt::ElideMiddle, width);
}

QString wrappedText(const QString& text, const QFontMetrics& metrics, int width) {
  QStringList lines;
  for (const QString& word : text.split(' ')) {
    if (lines.isEmpty() || metrics.horizontalAdvance(lines.back() + ' ' + word) > width) {
      lines << word;
    } else {
      lines.back() += ' ' + word;
    }
  }
  return lines.join('\n');
}

void setRange(QCPAxis& axis, const Interval& range) {
  axis.setRange(range.from, range.to);
}

}  // namespace

ChartPlot::ChartPlot(QWidget* parent)
    : QCustomPlot(parent),
      title_(new QCPTextElement(this, "", chartFont(15, true))),
      subtitle_(new QCPTextElement(this, "", chartFont(12))),
      body_(new QCPLayoutGrid),
      margins_(new QCPMarginGroup(this)) {
  setLocale(QLocale::c());
  setAutoAddPlottableToLegend(false);
  QCPAxisRect* plotArea = axisRect();
  plotArea->insetLayout()->take(legend);
  plotLayout()->take(plotArea);
  int row = 0;
  for (QCPLayoutElement* element :
       std::array<QCPLayoutElement*, 4>{title_, subtitle_, legend, body_}) {
    plotLayout()->addElement(row, 0, element);
    plotLayout()->setRowStretchFactor(row++, element == body_ ? 1 : 1e-6);
  }
  body_->addElement(0, 0, plotArea);
  plotLayout()->setRowSpacing(0);
  plotLayout()->setMargins({0, 6, 0, 2});
  plotArea->setMinimumMargins({kSideMargin, 8, 2 * kSideMargin, 8});
  plotArea->setMarginGroup(QCP::msTop | QCP::msBottom, margins_);

  for (QCPTextElement* text : {title_, subtitle_}) {
    text->setTextFlags(Qt::AlignLeft | Qt::AlignVCenter);
    text->setMargins({kSideMargin, 1, kSideMargin, 1});
    text->setLayer("legend");
  }
  legend->setVisible(true);
  legend->setBorderPen(Qt::NoPen);
  legend->setBrush(Qt::NoBrush);
  legend->setFont(chartFont(12));
  legend->setIconSize(kLegendIconWidth, 17);
  legend->setIconTextPadding(10);
  legend->setMargins({kSideMargin, 2, kSideMargin, 0});
  legend->setColumnSpacing(18);
  legend->setRowSpacing(1);
  for (QCPAxis* axis : {xAxis, yAxis, yAxis2}) {
    axis->setLabelFont(chartFont(12));
    axis->setTickLabelFont(chartFont(12));
  }
}

Chart withRoomFor(Chart chart, const Chart& other) {
  const auto widen = [&](Axis Chart::* axis, double Point::* which, std::optional<bool> second) {
    const Interval own = rangeFor(chart.*axis, coordinates(chart, which, second));
    const Interval theirs = rangeFor(other.*axis, coordinates(other, which, second));
    (chart.*axis).range = {std::min(own.from, theirs.from), std::max(own.to, theirs.to)};
  };
  widen(&Chart::x, &Point::x, std::nullopt);
  widen(&Chart::y, &Point::y, false);
  return chart;
}

void ChartPlot::compose(const Chart& chart, const Theme& theme, QSize size) {
  legend->clear();
  clearPlottables();
  clearItems();
  setBackground(theme.background);
  composeHeading(chart, theme, size);
  composeAxes(chart, theme, size);
  composeColorScale(chart, theme);
  for (const Zone& zone : chart.zones) {
    addZone(zone, theme, size.width() - kAxesWidth);
  }

  // Areas are drawn first, then the leading series, whose solid line would hide dashed ones.
  std::vector<QCPGraph*> graphs(chart.series.size());
  for (const bool areas : {true, false}) {
    for (std::size_t i = 0; i < graphs.size(); ++i) {
      if ((chart.series[i].style == Series::Style::Area) == areas) {
        graphs[i] = drawSeries(*this, chart.series[i], std::span(chart.series).first(i), theme);
      }
    }
  }
  fillLegend(graphs, theme, size.width());
  if (!chart.message.empty()) {
    addMessage(wrappedText(qtText(chart.message), QFontMetrics(chartFont(13)),
                           size.width() - 6 * kSideMargin),
               theme);
  }
}

void ChartPlot::composeHeading(const Chart& chart, const Theme& theme, QSize size) {
  constexpr int kRoomyHeight = 400;
  const auto fit = [size](QCPTextElement* element, const std::string& text, const QColor& color) {
    element->setText(fittedText(qtText(text), QFontMetrics(element->font()),
                                size.width() - 3 * kSideMargin, size.height() >= kRoomyHeight));
    element->setTextColor(color);
  };
  fit(title_, chart.title, theme.text);
  fit(subtitle_, chart.subtitle, theme.faintText);
}

void ChartPlot::composeAxes(const Chart& chart, const Theme& theme, QSize size) {
  // The font of the category names shrinks so that they do not overlap.
  constexpr int kOtherHeight = 125;
  const int rows = std::max(1, static_cast<int>(chart.y.categories.size()));
  yAxis->setTickLabelFont(chartFont(std::clamp((size.height() - kOtherHeight) / rows - 2, 7, 12)));

  styleAxis(*xAxis, chart.x, theme);
  if (chart.x.scale == Axis::Scale::Log2) {
    xAxis->ticker()->setTickCount(std::clamp((size.width() - kAxesWidth) / 36, 4, 14));
  }
  styleAxis(*yAxis, chart.y, theme, size.width() * 2 / 5);
  if (chart.y.scale != Axis::Scale::Categories) {
    yAxis->ticker()->setTickCount(
        std::clamp((size.height() - kOtherHeight) / 36, 3, yAxis->ticker()->tickCount()));
  }
  // The y axis's title shrinks so that it does not run into the legend of a short chart.
  const int length = QFontMetrics(chartFont(12)).horizontalAdvance(yAxis->label());
  yAxis->setLabelFont(
      chartFont(std::clamp(12 * (size.height() - kOtherHeight) / std::max(length, 1), 9, 12)));
  // Names of categories take up to two fifths of the width.
  const int room = chart.y.categories.empty() ? size.width() - kAxesWidth : size.width() * 3 / 5;
  xAxis->setLabel(fittedName(xAxis->label(), QFontMetrics(xAxis->labelFont()), room));
  setRange(*xAxis, rangeFor(chart.x, coordinates(chart, &Point::x, std::nullopt)));
  setRange(*yAxis, rangeFor(chart.y, coordinates(chart, &Point::y, false)));
  yAxis->setRangeReversed(chart.cells || chart.y.scale == Axis::Scale::Categories);
  const bool isEmpty =
      !chart.message.empty() && !chart.cells && coordinates(chart, &Point::x, std::nullopt).empty();
  xAxis->setVisible(!isEmpty);
  yAxis->setVisible(!isEmpty);
  yAxis2->setVisible(chart.secondY && !isEmpty);
  if (chart.secondY) {
    styleAxis(*yAxis2, *chart.secondY, theme);
    Interval range = rangeFor(*chart.secondY, coordinates(chart, &Point::y, true));
    range.to *= 1.5;  // This keeps its series below those of the first axis.
    setRange(*yAxis2, range);
  }
}

void ChartPlot::composeColorScale(const Chart& chart, const Theme& theme) {
  if (!chart.cells) {
    if (colorScale_ != nullptr) {
      body_->remove(std::exchange(colorScale_, nullptr));
      body_->simplify();
    }
    return;
  }
  if (colorScale_ == nullptr) {
    colorScale_ = new QCPColorScale(this);
    body_->addElement(0, 1, colorScale_);
    colorScale_->setMarginGroup(QCP::msTop | QCP::msBottom, margins_);
    colorScale_->setBarWidth(12);
    colorScale_->setRangeDrag(false);
    colorScale_->setRangeZoom(false);
    colorScale_->axis()->setLabelFont(chartFont(12));
    colorScale_->axis()->setTickLabelFont(chartFont(12));
  }
  (chart.cells->names.empty() ? drawCells : drawNamedMap)(*this, *colorScale_, *chart.cells, theme);
}

void ChartPlot::addZone(const Zone& zone, const Theme& theme, int room) {
  const double from = std::max(zone.range.from, xAxis->range().lower);
  const double to = std::min(zone.range.to, xAxis->range().upper);
  if (from >= to) {
    return;
  }
  const auto place = [](QCPItemPosition* position, double x, double shareFromTop) {
    position->setTypeY(QCPItemPosition::ptAxisRectRatio);
    position->setCoords(x, shareFromTop);
  };
  auto* shade = new QCPItemRect(this);
  place(shade->topLeft, from, 0);
  place(shade->bottomRight, to, 1);
  shade->setPen(Qt::NoPen);
  shade->setBrush(withAlpha(theme.warning, theme.dark ? 34 : 22));

  // The label hangs from the chart's edge, so that a narrow zone does not cut it off.
  const bool left = from == xAxis->range().lower;
  auto* label = new QCPItemText(this);
  place(label->position, left ? from : to, 0);
  label->setPositionAlignment(Qt::AlignTop | (left ? Qt::AlignLeft : Qt::AlignRight));
  label->setPadding({5, 2, 5, 2});
  label->setFont(chartFont(11));
  label->setText(fittedName(qtText(zone.label), QFontMetrics(label->font()), room));
  label->setColor(theme.warning);
}

void ChartPlot::addMessage(const QString& text, const Theme& theme) {
  auto* message = new QCPItemText(this);
  message->position->setType(QCPItemPosition::ptAxisRectRatio);
  message->position->setCoords(0.5, 0.5);
  message->setText(text);
  message->setFont(chartFont(13));
  message->setColor(theme.faintText);
  message->setBrush(theme.background);
  message->setPadding({10, 6, 10, 6});
}

void ChartPlot::fillLegend(const std::vector<QCPGraph*>& graphs, const Theme& theme, int width) {
  const QFontMetrics metrics(legend->font());
  std::vector<int> widths;
  widths.reserve(graphs.size());
  for (const QCPGraph* graph : graphs) {
    widths.push_back(metrics.horizontalAdvance(graph->name()) + kLegendIconWidth + 33);
  }
  const int room = width - 2 * kSideMargin;
  const bool oneRow = std::reduce(widths.begin(), widths.end()) <= room;
  const int columns =
      oneRow ? static_cast<int>(graphs.size()) : std::max(1, room / std::ranges::max(widths));

  legend->setTextColor(theme.text);
  if (graphs.empty()) {
    // An empty legend would shrink the whole chart to its own zero width, so it gets a filler.
    legend->addElement(0, 0, new QCPLayoutElement(this));
  }
  int placed = 0;
  for (QCPGraph* graph : graphs) {
    legend->addElement(placed / columns, placed % columns,
                       new QCPPlottableLegendItem(legend, graph));
    legend->setColumnStretchFactor(placed % columns, placed % columns + 1 == columns ? 1 : 1e-6);
    ++placed;
  }
}

}  // namespace taper
