#include "widgets/style/style.h"

#include <QPainter>
#include <QProxyStyle>
#include <QStyleOption>

#include "widgets/style/theme.h"

namespace taper {
namespace {

class WindowStyle : public QProxyStyle {
public:
  WindowStyle() : QProxyStyle("Fusion") {}

  // Narrow tabs let all of a page's charts be named on a laptop's screen.
  int pixelMetric(PixelMetric metric, const QStyleOption* option,
                  const QWidget* widget) const override {
    return metric == PM_TabBarTabHSpace ? 12 : QProxyStyle::pixelMetric(metric, option, widget);
  }

  void drawPrimitive(PrimitiveElement element, const QStyleOption* option, QPainter* painter,
                     const QWidget* widget) const override {
    QProxyStyle::drawPrimitive(element, option, painter, widget);
    if (element == PE_IndicatorCheckBox && Theme::of(option->palette).dark) {
      painter->save();
      painter->setPen(Theme::of(option->palette).neutral);
      painter->setBrush(Qt::NoBrush);
      painter->drawRect(option->rect.adjusted(0, 0, -1, -1));
      painter->restore();
    }
  }
};

}  // namespace

QStyle* makeStyle() {
  return new WindowStyle;
}

}  // namespace taper
