#pragma once

#include <QWidget>
#include <functional>
#include <memory>
#include <optional>

#include "engine/present/chart.h"

namespace taper {

class ChartPlot;

/// The part of a chart that the user has zoomed to.
struct ChartZoom {
  Interval x;
  Interval y;
};

/// A chart on screen. The wheel zooms, dragging pans, a double click shows everything again,
/// hovering reads a point out, and a click on a tensor's point selects it.
class ChartView : public QWidget {
  Q_OBJECT

public:
  explicit ChartView(const QString& name, QWidget* parent = nullptr);

  /// Sets the chart, which `make` builds when needed. The zoom stays if the axes mean the same.
  void setChart(std::function<Chart()> make);
  /// Returns the chart as it is shown, zoom included.
  Chart chart();

  const std::optional<ChartZoom>& zoom() const { return zoom_; }
  /// Sets the zoom without emitting `zoomChanged`.
  void setZoom(const std::optional<ChartZoom>& zoom);

  /// Makes dragging sideways, and the left and right keys, move the scale. Shift then pans.
  void setScaleDraggable(bool draggable);

  /// Makes dragging click on every cell that it passes. Shift then pans.
  void setPaintable(bool paintable);

  /// Sets the baseline's charts. If one has this chart's axes, the axes make room for both.
  void setBaselineCharts(std::shared_ptr<const std::vector<Chart>> charts);

  /// Shows that chart in place of this one, or goes back. Returns whether there is one.
  bool flipToBaseline(bool flipped);

  /// Returns the position in this widget of a point in the chart's coordinates.
  QPoint positionOf(double x, double y);

signals:
  void tensorClicked(std::size_t tensor);
  /// An arrow key has asked for the frame of a map to move to this cell.
  void cellEntered(std::size_t cell);
  void zoomChanged();
  void scaleDragStarted();
  /// `factor` is the ratio of the new scale to the scale when the drag started.
  void scaleDragged(double factor);
  void exportRequested();
  void copyRequested();

protected:
  bool eventFilter(QObject* watched, QEvent* event) override;
  void showEvent(QShowEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;
  void changeEvent(QEvent* event) override;
  void wheelEvent(QWheelEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void mouseReleaseEvent(QMouseEvent* event) override;
  void mouseDoubleClickEvent(QMouseEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;
  void contextMenuEvent(QContextMenuEvent* event) override;

private:
  struct Drag {
    QPoint start;
    QPoint last;
    bool scales = false;
    bool moved = false;
    Interval xRange;  ///< The x range, which is held still while the scale moves.
  };

  /// Marks the plot as stale, so that it is rebuilt when it is next painted.
  void redraw();
  /// Returns the plot, and first rebuilds it if anything has changed.
  ChartPlot& plot();
  const Chart* baselineChart() const;

  /// Returns whether the key moves or clicks the frame of a map.
  bool steerFrame(int key);

  void resetZoom();
  /// Zooms to the part of the chart that now lies in this rectangle of the widget.
  void zoomTo(const QRectF& area);
  void zoomAround(QPointF centre, double factor);

  ChartPlot* plot_;
  std::function<Chart()> pending_;
  Chart chart_;
  std::optional<ChartZoom> zoom_;
  std::optional<Drag> drag_;
  std::shared_ptr<const std::vector<Chart>> baseline_;
  bool isFlipped_ = false;
  bool paintable_ = false;
  bool scaleDraggable_ = false;
  bool stale_ = true;
};

/// Returns the chart with its axes set to a zoom.
Chart zoomed(Chart chart, const std::optional<ChartZoom>& zoom);

}  // namespace taper
