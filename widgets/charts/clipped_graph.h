#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include <qcustomplot.h>

namespace taper {

/// A graph whose line is cut off a little outside the plot. Qt draws a dashed line solid if it runs
/// on for very many pixels, as it does in a zoomed chart.
class ClippedGraph : public QCPGraph {
public:
  using QCPGraph::QCPGraph;

protected:
  void drawLinePlot(QCPPainter* painter, const QVector<QPointF>& lines) const override {
    const QRectF area = QRectF(clipRect()).adjusted(-50, -50, 50, 50);
    QVector<QPointF> kept;
    for (qsizetype index = 1; index < lines.size(); ++index) {
      if (const std::optional<QLineF> part = partWithin({lines[index - 1], lines[index]}, area)) {
        if (kept.isEmpty() || kept.last() != part->p1()) {
          kept << QPointF(qQNaN(), qQNaN()) << part->p1();
        }
        kept << part->p2();
      }
    }
    QCPGraph::drawLinePlot(painter, kept.mid(1));
  }

private:
  static std::optional<QLineF> partWithin(const QLineF& line, const QRectF& area) {
    double from = 0;
    double to = 1;
    const auto narrow = [&](double start, double step, double low, double high) {
      const double first = (low - start) / step;
      const double second = (high - start) / step;
      from = std::max(from, std::min(first, second));
      to = std::min(to, std::max(first, second));
    };
    narrow(line.x1(), line.dx(), area.left(), area.right());
    narrow(line.y1(), line.dy(), area.top(), area.bottom());
    if (from > to || !std::isfinite(line.dx() + line.dy())) {
      return std::nullopt;
    }
    return QLineF(line.pointAt(from), to < 1 ? line.pointAt(to) : line.p2());
  }
};

}  // namespace taper
