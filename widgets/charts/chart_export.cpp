#include "widgets/charts/chart_export.h"

#include <QBuffer>
#include <QPdfWriter>
#include <QSvgGenerator>

#include "datasets/io/atomic_file.h"
#include "widgets/charts/chart_plot.h"

namespace taper {
namespace {

constexpr QSize kSize(900, 540);
constexpr int kPixelsPerInch = 96;

/// Paints the background again around the plot area. Qt's SVG writer ignores clipping, so data
/// beyond the axes would otherwise run over the labels.
class Frame : public QCPLayerable {
public:
  explicit Frame(QCustomPlot& plot) : QCPLayerable(&plot) {
    plot.addLayer("frame", plot.layer("main"));
    setLayer("frame");
  }

protected:
  void applyDefaultAntialiasingHint(QCPPainter* painter) const override {
    painter->setAntialiasing(false);
  }

  void draw(QCPPainter* painter) override {
    QPainterPath around;
    around.addRect(parentPlot()->viewport());
    around.addRect(parentPlot()->xAxis->axisRect()->rect());
    painter->fillPath(around, Theme::light().background);
  }
};

void paint(const Chart& chart, QPaintDevice& device, bool vector) {
  ChartPlot plot;
  plot.compose(chart, Theme::light(), kSize);
  QCPPainter painter(&device);
  if (vector) {
    painter.setMode(QCPPainter::pmVectorized);
    if (!chart.cells) {
      new Frame(plot);  // The plot owns it.
    }
  }
  painter.setMode(QCPPainter::pmNonCosmetic);
  painter.setWindow({{}, kSize});
  plot.toPainter(&painter, kSize.width(), kSize.height());
}

QByteArray encode(const Chart& chart, ChartFileType type) {
  QBuffer buffer;
  buffer.open(QIODevice::WriteOnly);
  if (type == ChartFileType::Png) {
    chartImage(chart).save(&buffer, "PNG");
  } else if (type == ChartFileType::Svg) {
    QSvgGenerator svg;
    svg.setOutputDevice(&buffer);
    svg.setResolution(kPixelsPerInch);
    svg.setSize(kSize);
    svg.setViewBox(QRect({}, kSize));
    // Qt does not escape these two, so they get none of the user's text.
    svg.setTitle("Chart");
    svg.setDescription("Drawn by Taper");
    paint(chart, svg, true);
  } else {
    QPdfWriter pdf(&buffer);
    pdf.setCreator("Taper");
    pdf.setResolution(kPixelsPerInch);
    pdf.setPageSize(
        QPageSize(QSizeF(kSize) / kPixelsPerInch, QPageSize::Inch, "", QPageSize::ExactMatch));
    pdf.setPageMargins({});
    paint(chart, pdf, true);
  }
  return buffer.data();
}

}  // namespace

QImage chartImage(const Chart& chart) {
  QImage image(2 * kSize, QImage::Format_RGB32);
  image.fill(Theme::light().background);
  paint(chart, image, false);
  return image;
}

void exportChart(const Chart& chart, const Path& path) {
  const ChartFileType type = chartFileType(path);
  writeWholeFile(path,
                 type == ChartFileType::Csv ? chartCsv(chart) : encode(chart, type).toStdString());
}

}  // namespace taper
