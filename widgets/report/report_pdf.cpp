// Pages are laid out here, as Qt would part a heading from its text and draw the charts as pixels.

#include "widgets/report/report_pdf.h"

#include <QAbstractTextDocumentLayout>
#include <QBuffer>
#include <QGuiApplication>
#include <QPainter>
#include <QPdfWriter>
#include <QTextDocument>
#include <deque>

#include "widgets/style/qt_text.h"
#include "widgets/style/theme.h"

namespace taper {
namespace {

/// The area for text on an A4 page, at 96 units to the inch.
constexpr QRectF kTextArea(64, 56, 666, 1000);
constexpr double kBlockGap = 12;
constexpr double kChartZoom = kTextArea.width() / kReportChartSize.width;

constexpr const char* kPrintStyle = R"(
body { color: #1F2328 }
p, ul, h1, h2, h3 { margin: 0 }
h2 { margin-top: 12px }
h3 { margin-top: 4px; margin-bottom: 4px; font-size: medium }
li { margin-bottom: 3px }
.origin, .scope, .notes li, .command { color: #57606A; font-size: 11px }
.recipe { font-size: 11px }
th, td { font-size: 10px; padding: 2px 4px }
th { background-color: #EAEEF2; vertical-align: bottom }
td.number { white-space: nowrap }
.command { font-family: 'DejaVu Sans Mono', monospace; font-size: 9px; white-space: pre-wrap }
)";

QFont printFont(int pixels) {
  QFont font = QGuiApplication::font();
  font.setPixelSize(pixels);
  font.setHintingPreference(QFont::PreferNoHinting);
  return font;
}

/// A block that is laid out, and shrunk if it would not fit on a page.
class PrintedBlock {
public:
  PrintedBlock(const ReportBlock& block, QPaintDevice& device) : block_(&block) {
    text_.documentLayout()->setPaintDevice(&device);
    text_.setUseDesignMetrics(true);
    text_.setDocumentMargin(0);
    text_.setIndentWidth(16);
    text_.setDefaultFont(printFont(12));
    text_.setDefaultStyleSheet(kPrintStyle);
    text_.setHtml("<body>" + block.html + "</body>");
    text_.setTextWidth(kTextArea.width());
    zoom_ = std::min({1.0, kTextArea.width() / text_.size().width(),
                      (kTextArea.height() - chartHeight()) / text_.size().height()});
  }

  bool isHeading() const { return block_->isHeading; }
  double height() const { return chartHeight() + zoom_ * text_.size().height(); }

  void paint(QPainter& painter, double top) {
    if (block_->chart != nullptr) {
      // Qt replays a picture at its size in inches, which depends on the screen's resolution.
      const double zoom =
          kChartZoom * block_->picture.logicalDpiX() / painter.device()->logicalDpiX();
      painter.save();
      painter.translate(kTextArea.left(), top);
      painter.scale(zoom, zoom);
      painter.drawPicture(0, 0, block_->picture);
      painter.restore();
    }
    painter.save();
    painter.translate(kTextArea.left(), top + chartHeight());
    painter.scale(zoom_, zoom_);
    text_.drawContents(&painter);
    painter.restore();
  }

private:
  double chartHeight() const {
    return block_->chart != nullptr ? kChartZoom * kReportChartSize.height + 4 : 0;
  }

  const ReportBlock* block_;
  QTextDocument text_;
  double zoom_ = 1;
};

void paintFooter(QPainter& painter, const std::string& title, int page) {
  const QRectF line(kTextArea.left(), kTextArea.bottom() + 20, kTextArea.width(), 16);
  painter.setFont(printFont(10));
  painter.setPen(Theme::light().faintText);
  painter.drawText(line, Qt::AlignLeft,
                   painter.fontMetrics().elidedText(qtText(title), Qt::ElideRight, 600));
  painter.drawText(line, Qt::AlignRight, QString::number(page));
}

}  // namespace

QByteArray reportPdf(const std::string& title, const std::vector<ReportBlock>& blocks) {
  QBuffer buffer;
  buffer.open(QIODevice::WriteOnly);
  QPdfWriter pdf(&buffer);
  pdf.setCreator("Taper");
  pdf.setResolution(96);
  pdf.setPageSize(QPageSize::A4);
  pdf.setPageMargins({});
  QPainter painter(&pdf);

  std::deque<PrintedBlock> printed;
  for (const ReportBlock& block : blocks) {
    printed.emplace_back(block, pdf);
  }
  int page = 1;
  double top = kTextArea.top();
  for (std::size_t index = 0; index < printed.size(); ++index) {
    PrintedBlock& block = printed[index];
    const double following = block.isHeading() ? kBlockGap + printed.at(index + 1).height() : 0;
    const bool overflows = top + block.height() + following > kTextArea.bottom() && index > 0;
    if (blocks[index].startsPage || (overflows && top > kTextArea.top())) {
      paintFooter(painter, title, page++);
      pdf.newPage();
      top = kTextArea.top();
    }
    block.paint(painter, top);
    top += block.height() + kBlockGap;
  }
  paintFooter(painter, title, page);
  painter.end();
  return buffer.data();
}

}  // namespace taper
