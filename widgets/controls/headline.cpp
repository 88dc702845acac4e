#include "widgets/controls/headline.h"

#include <QPainter>

#include "widgets/style/metrics.h"

namespace taper {

Headline::Headline(const QString& name, const QFont& font, int lines) {
  setObjectName(name);
  setTextFormat(Qt::PlainText);
  setFont(font);
  setContentsMargins(kSpace, 0, kSpace, 0);
  setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
  setFixedHeight(lines * fontMetrics().lineSpacing() + kTight);
}

void Headline::paintEvent(QPaintEvent* /*event*/) {
  constexpr int kFlags = Qt::TextWordWrap | Qt::AlignVCenter;
  constexpr double kLeastPoints = 7;
  QPainter painter(this);
  QFont own = font();
  while (own.pointSizeF() > kLeastPoints &&
         painter.boundingRect(contentsRect(), kFlags, text()).height() > height()) {
    own.setPointSizeF(own.pointSizeF() - 0.5);
    painter.setFont(own);
  }
  painter.drawText(contentsRect(), kFlags, text());
}

}  // namespace taper
