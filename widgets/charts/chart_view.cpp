#include "widgets/charts/chart_view.h"

#include <QMenu>
#include <QToolTip>
#include <cmath>
#include <map>
#include <utility>

#include "widgets/charts/chart_plot.h"
#include "widgets/charts/readout.h"
#include "widgets/style/qt_text.h"

namespace taper {
namespace {

Interval intervalOf(const QCPAxis& axis, double fromPixel, double toPixel) {
  const auto [from, to] = std::minmax({axis.pixelToCoord(fromPixel), axis.pixelToCoord(toPixel)});
  return {from, to};
}

/// Returns whether ticks and pixel coordinates can express a range, which limits zooming.
bool isUsable(const Interval& range) {
  const double size = std::max(std::fabs(range.from), std::fabs(range.to));
  const double least = std::min(std::fabs(range.from), std::fabs(range.to));
  return size < 1e60 && range.to - range.from > 1e-5 * size && (least == 0 || least > 1e-60);
}

}  // namespace

Chart zoomed(Chart chart, const std::optional<ChartZoom>& zoom) {
  if (zoom) {
    chart.x.range = zoom->x;
    // With two y axes there is no one range to zoom.
    if (!chart.secondY) {
      chart.y.range = zoom->y;
    }
  }
  return chart;
}

ChartView::ChartView(const QString& name, QWidget* parent)
    : QWidget(parent), plot_(new ChartPlot(this)) {
  setObjectName(name);
  setAccessibleName(name);
  setMinimumSize(320, 130);
  setMouseTracking(true);
  setFocusPolicy(Qt::StrongFocus);
  setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Expanding);
  plot_->setAttribute(Qt::WA_TransparentForMouseEvents);
  plot_->setFocusPolicy(Qt::NoFocus);
  plot_->installEventFilter(this);
}

void ChartView::setChart(std::function<Chart()> make) {
  pending_ = std::move(make);
  redraw();
}

Chart ChartView::chart() {
  if (pending_) {
    Chart next = std::exchange(pending_, nullptr)();
    const bool blank = next.y.title.empty() || chart_.y.title.empty();
    if (!blank && (next.x.scale != chart_.x.scale || next.y.title != chart_.y.title)) {
      zoom_.reset();
    }
    chart_ = std::move(next);
  }
  const Chart* baseline = baselineChart();
  if (baseline == nullptr) {
    return zoomed(chart_, zoom_);
  }
  Chart own = zoomed(withRoomFor(chart_, *baseline), zoom_);
  if (!isFlipped_) {
    return own;
  }
  Chart flipped = *baseline;
  flipped.title.insert(0, "Baseline: ");
  flipped.x.range = own.x.range;
  flipped.y.range = own.y.range;
  if (flipped.cells && own.cells) {
    flipped.cells->range = own.cells->range;
  }
  return flipped;
}

void ChartView::setZoom(const std::optional<ChartZoom>& zoom) {
  zoom_ = zoom;
  redraw();
}

void ChartView::resetZoom() {
  setZoom(std::nullopt);
  emit zoomChanged();
}

void ChartView::setScaleDraggable(bool draggable) {
  scaleDraggable_ = draggable;
  setCursor(draggable ? Qt::SizeHorCursor : Qt::ArrowCursor);
}

void ChartView::setPaintable(bool paintable) {
  paintable_ = paintable;
  setCursor(paintable ? Qt::CrossCursor : Qt::ArrowCursor);
}

void ChartView::setBaselineCharts(std::shared_ptr<const std::vector<Chart>> charts) {
  baseline_ = std::move(charts);
  redraw();
}

const Chart* ChartView::baselineChart() const {
  const auto axesOf = [](const Chart& own) {
    return std::tuple(own.x.title, own.y.title, own.cells ? own.cells->title : "");
  };
  const Chart* found = nullptr;
  for (const Chart& other : baseline_ ? std::span(*baseline_) : std::span<const Chart>()) {
    if (axesOf(other) == axesOf(chart_) && (found == nullptr || other.title == chart_.title)) {
      found = &other;
    }
  }
  return found;
}

bool ChartView::flipToBaseline(bool flipped) {
  if (std::exchange(isFlipped_, flipped) != flipped) {
    redraw();
  }
  return baselineChart() != nullptr;
}

QPoint ChartView::positionOf(double x, double y) {
  return QPointF(plot().xAxis->coordToPixel(x), plot().yAxis->coordToPixel(y)).toPoint();
}

// Drawing is deferred, as showing a page resizes its charts repeatedly and each takes milliseconds.
void ChartView::redraw() {
  stale_ = true;
  plot_->update();
}

ChartPlot& ChartView::plot() {
  if (std::exchange(stale_, false)) {
    Chart shown = chart();
    if (drag_ && drag_->scales) {
      shown.x.range = drag_->xRange;
    }
    // QCustomPlot reads the ratio only once, and the window may have moved to another screen.
    plot_->setBufferDevicePixelRatio(devicePixelRatioF());
    plot_->setViewport(rect());
    plot_->compose(shown, Theme::of(palette()), size());
    plot_->replot(QCustomPlot::rpQueuedRefresh);
  }
  return *plot_;
}

bool ChartView::eventFilter(QObject* /*watched*/, QEvent* event) {
  if (event->type() == QEvent::Paint) {
    plot();
  }
  // Resize events are swallowed, or QCustomPlot would draw the old chart at the new size.
  return event->type() == QEvent::Resize;
}

void ChartView::zoomTo(const QRectF& area) {
  const ChartZoom zoom{intervalOf(*plot().xAxis, area.left(), area.right()),
                       intervalOf(*plot().yAxis, area.top(), area.bottom())};
  if (isUsable(zoom.x) && isUsable(zoom.y)) {
    setZoom(zoom);
    emit zoomChanged();
  }
}

void ChartView::zoomAround(QPointF centre, double factor) {
  const QRectF area = plot().xAxis->axisRect()->rect();
  zoomTo({centre + (area.topLeft() - centre) * factor, area.size() * factor});
}

void ChartView::showEvent(QShowEvent* /*event*/) {
  redraw();
}

void ChartView::resizeEvent(QResizeEvent* /*event*/) {
  plot_->resize(size());
  redraw();
}

void ChartView::changeEvent(QEvent* event) {
  if (event->type() == QEvent::PaletteChange) {
    redraw();
  }
}

void ChartView::wheelEvent(QWheelEvent* event) {
  zoomAround(event->position(), std::pow(0.75, event->angleDelta().y() / 120.0));
}

void ChartView::mousePressEvent(QMouseEvent* event) {
  if (event->button() == Qt::LeftButton) {
    drag_ = Drag{.start = event->pos(),
                 .last = event->pos(),
                 .scales = scaleDraggable_ && !event->modifiers().testFlag(Qt::ShiftModifier),
                 .xRange = {plot().xAxis->range().lower, plot().xAxis->range().upper}};
  }
}

void ChartView::mouseMoveEvent(QMouseEvent* event) {
  if (!drag_) {
    const Readout readout = readoutAt(chart_, plot(), event->position());
    QToolTip::showText(event->globalPosition().toPoint(), tooltip(readout.text), this);
    return;
  }
  Drag& drag = *drag_;
  if (!drag.moved && (event->pos() - drag.start).manhattanLength() < 3) {
    return;
  }
  QToolTip::hideText();
  if (!std::exchange(drag.moved, true) && drag.scales) {
    emit scaleDragStarted();
  }
  if (drag.scales) {
    emit scaleDragged(plot().xAxis->pixelToCoord(event->pos().x()) /
                      plot().xAxis->pixelToCoord(drag.start.x()));
  } else if (paintable_ && !event->modifiers().testFlag(Qt::ShiftModifier)) {
    const QLineF stroke(std::exchange(drag.last, event->pos()), event->pos());
    std::optional<std::size_t> last;
    for (int pixel = 0; pixel <= stroke.length(); pixel += 2) {
      const QPointF point = stroke.pointAt(pixel / std::max(stroke.length(), 1.0));
      // The plot is not rebuilt between the cells of one stroke.
      if (const auto cell = readoutAt(chart_, *plot_, point).tensor;
          cell && std::exchange(last, cell) != cell) {
        emit tensorClicked(*cell);
      }
    }
  } else {
    const QPoint step = std::exchange(drag.last, event->pos()) - event->pos();
    zoomTo(QRectF(plot().xAxis->axisRect()->rect()).translated(step));
  }
}

void ChartView::mouseReleaseEvent(QMouseEvent* event) {
  const std::optional<Drag> drag = std::exchange(drag_, std::nullopt);
  if (drag && drag->moved) {
    redraw();
  } else if (const Readout readout = readoutAt(chart_, plot(), event->position());
             drag && readout.tensor) {
    emit tensorClicked(*readout.tensor);
  }
}

void ChartView::mouseDoubleClickEvent(QMouseEvent* /*event*/) {
  resetZoom();
}

bool ChartView::steerFrame(int key) {
  static const std::map<int, QPoint> kSteps{{Qt::Key_Left, {-1, 0}},
                                            {Qt::Key_Right, {1, 0}},
                                            {Qt::Key_Up, {0, -1}},
                                            {Qt::Key_Down, {0, 1}}};
  chart();
  if (!chart_.cells || chart_.cells->tensors.empty() || !chart_.cells->framed) {
    return false;
  }
  const CellGrid& grid = *chart_.cells;
  if (key == Qt::Key_Space || key == Qt::Key_Return) {
    emit tensorClicked(grid.tensors[*grid.framed]);
    return true;
  }
  if (!kSteps.contains(key)) {
    return false;
  }
  const QRect all(0, 0, static_cast<int>(grid.width), static_cast<int>(grid.height));
  const auto start = static_cast<int>(*grid.framed);
  QPoint place(start % all.width(), start / all.width());
  for (place += kSteps.at(key); all.contains(place); place += kSteps.at(key)) {
    if (const int cell = place.y() * all.width() + place.x(); !grid.names[cell].empty()) {
      emit cellEntered(cell);
      break;
    }
  }
  return true;
}

void ChartView::keyPressEvent(QKeyEvent* event) {
  const int key = event->key();
  if (scaleDraggable_ && (key == Qt::Key_Left || key == Qt::Key_Right)) {
    const double octaves = event->modifiers().testFlag(Qt::ShiftModifier) ? 1 : 0.25;
    emit scaleDragStarted();
    emit scaleDragged(std::exp2(key == Qt::Key_Left ? -octaves : octaves));
  } else if (key == Qt::Key_Plus || key == Qt::Key_Equal || key == Qt::Key_Minus) {
    zoomAround(plot().xAxis->axisRect()->center(), key == Qt::Key_Minus ? 1.5 : 1 / 1.5);
  } else if (key == Qt::Key_0) {
    resetZoom();
  } else if (event->matches(QKeySequence::Copy)) {
    emit copyRequested();
  } else if (!steerFrame(key)) {
    QWidget::keyPressEvent(event);
  }
}

void ChartView::contextMenuEvent(QContextMenuEvent* event) {
  QMenu menu;
  menu.addAction("Export chart…", this, &ChartView::exportRequested);
  menu.addAction("Copy as image", this, &ChartView::copyRequested);
  menu.addAction("Reset zoom", this, &ChartView::resetZoom);
  menu.exec(event->globalPos());
}

}  // namespace taper
