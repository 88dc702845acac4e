#include "widgets/charts/named_map.h"

#include <cmath>

#include "widgets/charts/axis_style.h"

namespace taper {
namespace {

/// Harm stands out from the background by lightness alone, which every reader can see.
QCPColorGradient harmGradient(const Theme& theme) {
  constexpr std::array<QRgb, 4> kOnLight{0xFBF3E4, 0xFBBF7F, 0xE2573A, 0x6E0B1E};
  constexpr std::array<QRgb, 4> kOnDark{0x2E2C38, 0x74315F, 0xDD6439, 0xFCE9A0};
  QCPColorGradient gradient;
  for (std::size_t stop = 0; stop < kOnLight.size(); ++stop) {
    gradient.setColorStopAt(static_cast<double>(stop) / 3, (theme.dark ? kOnDark : kOnLight)[stop]);
  }
  return gradient;
}

class TileMap : public QCPColorMap {
public:
  TileMap(QCustomPlot& plot, CellGrid grid, const Theme& theme)
      : QCPColorMap(plot.xAxis, plot.yAxis), grid_(std::move(grid)), frame_(theme.calm) {
    setGradient(harmGradient(theme));
  }

protected:
  void draw(QCPPainter* painter) override {
    painter->setAntialiasing(false);
    for (std::size_t cell = 0; cell < grid_.values.size(); ++cell) {
      if (!grid_.names[cell].empty()) {
        const QRectF tile = tileAt(cell);
        painter->fillRect(tile.adjusted(0, 0, tile.width() > 5 ? -1 : 0, -1),
                          QColor(mGradient.color(harmOf(grid_.values[cell]), {0, 1})));
      }
    }
    if (grid_.framed) {
      painter->setPen(QPen(frame_, 3, Qt::SolidLine, Qt::SquareCap, Qt::MiterJoin));
      painter->setBrush(Qt::NoBrush);
      painter->drawRect(tileAt(*grid_.framed));
    }
  }

private:
  /// Returns a value's place on the colour scale, from 0 to 1.
  double harmOf(double value) const {
    const auto along = [this](double own) { return grid_.isLinear ? own : std::log(own); };
    const double share = (along(value) - along(grid_.range.from)) /
                         (along(grid_.range.to) - along(grid_.range.from));
    return std::isnan(share) ? 1 : std::clamp(share, 0.0, 1.0);
  }

  QRectF tileAt(std::size_t cell) const {
    const std::size_t row = cell / grid_.width;
    const QPointF centre(static_cast<double>(cell % grid_.width), static_cast<double>(row));
    return {coordsToPixels(centre.x() - 0.5, centre.y() - 0.5),
            coordsToPixels(centre.x() + 0.5, centre.y() + 0.5)};
  }

  CellGrid grid_;
  QColor frame_;
};

}  // namespace

void drawNamedMap(QCustomPlot& plot, QCPColorScale& colorScale, const CellGrid& grid,
                  const Theme& theme) {
  const bool rises = grid.range.from < grid.range.to;
  colorScale.setDataScaleType(grid.isLinear ? QCPAxis::stLinear : QCPAxis::stLogarithmic);
  colorScale.setGradient(rises ? harmGradient(theme) : harmGradient(theme).inverted());
  colorScale.setDataRange({grid.range.from, grid.range.to});
  styleAxis(*colorScale.axis(),
            {.title = grid.title,
             .scale = grid.isLinear ? Axis::Scale::Linear : Axis::Scale::Log2,
             .inDecades = true},
            theme);
  for (const QCPAxis* axis : {plot.xAxis, plot.yAxis}) {
    axis->grid()->setPen(Qt::NoPen);
    axis->grid()->setZeroLinePen(Qt::NoPen);
  }
  new TileMap(plot, grid, theme);  // The plot owns it.
}

}  // namespace taper
