#include "widgets/charts/axis_style.h"

#include <algorithm>
#include <cmath>

#include <qcustomplot.h>

#include "kernels/statistics/value_range.h"
#include "widgets/style/qt_text.h"

namespace taper {
namespace {

class PowerOfTwoTicker : public QCPAxisTicker {
public:
  explicit PowerOfTwoTicker(bool plainLabels) : plainLabels_(plainLabels) {}

protected:
  int getSubTickCount(double /*step*/) override { return 0; }

  QVector<double> createTickVector(double step, const QCPRange& range) override {
    const double octaves = std::log2(range.upper / range.lower);
    if (octaves < 1.5) {
      return QCPAxisTicker::createTickVector(step, range);
    }
    const int stride =
        1 << static_cast<int>(std::max(0.0, std::ceil(std::log2(octaves / mTickCount))));
    QVector<double> ticks;
    for (int exponent = std::ilogb(range.lower); exponent <= std::ilogb(range.upper); ++exponent) {
      if (exponent % stride == 0) {
        ticks.append(std::ldexp(1.0, exponent));
      }
    }
    return ticks;
  }

  QString getTickLabel(double tick, const QLocale& /*locale*/, QChar /*format*/,
                       int /*precision*/) override {
    const int exponent = tick > 0 ? std::ilogb(tick) : 0;
    if (plainLabels_ || tick != std::ldexp(1.0, exponent) || exponent == 0) {
      return qtText(numberText(tick));
    }
    static const QString kRaisedDigits = QStringLiteral("⁰¹²³⁴⁵⁶⁷⁸⁹");
    QString label = "2";
    for (const QChar character : QString::number(exponent)) {
      label += character == '-' ? QChar(u'⁻') : kRaisedDigits[character.digitValue()];
    }
    return label;
  }

private:
  bool plainLabels_;
};

class DecadeTicker : public QCPAxisTicker {
protected:
  int getSubTickCount(double /*step*/) override { return 0; }

  QVector<double> createTickVector(double step, const QCPRange& range) override {
    const double decades = std::log10(range.upper / range.lower);
    hasExponents_ = range.lower < 1e-4;
    if (decades < 0.75) {
      return QCPAxisTicker::createTickVector(step, range);
    }
    const int stride = static_cast<int>(std::ceil(decades / mTickCount));
    QVector<double> ticks;
    for (auto exponent = static_cast<int>(std::floor(std::log10(range.lower)));
         exponent <= std::log10(range.upper); exponent += stride) {
      for (const int digit : {1, 2, 5}) {
        if (digit == 1 || decades < 2.5) {
          ticks.append(digit * std::pow(10.0, exponent));
        }
      }
    }
    return ticks;
  }

  QString getTickLabel(double tick, const QLocale& /*locale*/, QChar /*format*/,
                       int /*precision*/) override {
    // QCustomPlot draws the exponent as a superscript if the label is in Qt's own notation.
    const QString raised =
        QString::number(tick, 'e', 2).replace(QRegularExpression(R"(\.?0+e)"), "e");
    return hasExponents_ ? raised : qtText(numberText(tick));
  }

private:
  bool hasExponents_ = false;  ///< Either all labels have an exponent, or none has.
};

class WholeNumberTicker : public QCPAxisTicker {
protected:
  int getSubTickCount(double /*step*/) override { return 0; }

  double getTickStep(const QCPRange& range) override {
    return std::max(1.0, std::floor(QCPAxisTicker::getTickStep(range)));
  }

  QString getTickLabel(double tick, const QLocale& /*locale*/, QChar /*format*/,
                       int /*precision*/) override {
    return tick < 0 ? QString() : QString::number(tick, 'f', 0);
  }
};

QSharedPointer<QCPAxisTicker> tickerFor(const Axis& axis, const QFont& font, int labelWidth) {
  switch (axis.scale) {
    case Axis::Scale::Log2:
      if (axis.inDecades) {
        return QSharedPointer<DecadeTicker>::create();
      }
      return QSharedPointer<PowerOfTwoTicker>::create(axis.plainLabels);
    case Axis::Scale::Whole:
      return QSharedPointer<WholeNumberTicker>::create();
    case Axis::Scale::Linear:
      return QSharedPointer<QCPAxisTicker>::create();
    case Axis::Scale::Categories:
      break;
  }
  const auto ticker = QSharedPointer<QCPAxisTickerText>::create();
  const QFontMetrics metrics(font);
  for (std::size_t index = 0; index < axis.categories.size(); ++index) {
    const std::string remark = index < axis.remarks.size() ? axis.remarks[index] : "";
    ticker->addTick(static_cast<double>(index),
                    fittedName(qtText(axis.categories[index] + remark), metrics, labelWidth));
  }
  return ticker;
}

}  // namespace

QString fittedName(QString name, const QFontMetrics& metrics, int width) {
  static const QRegularExpression kOuterModules(
      R"((^| )(?:[A-Za-z_]\w*\.)+(?=[A-Za-z_]\w*\.\d+\.))");
  if (metrics.horizontalAdvance(name) > width) {
    name.replace(kOuterModules, "\\1…");
  }
  return metrics.elidedText(name, Qt::ElideMiddle, width);
}

void styleAxis(QCPAxis& target, const Axis& axis, const Theme& theme, int labelWidth) {
  const bool log = axis.scale == Axis::Scale::Log2;
  target.setScaleType(log ? QCPAxis::stLogarithmic : QCPAxis::stLinear);
  target.setTicker(tickerFor(axis, target.tickLabelFont(), labelWidth));
  if (log) {
    target.ticker()->setTickCount(6);
  }
  target.setLabel(qtText(axis.title));
  target.setSubTicks(false);
  target.setTickLength(0, 4);
  target.setBasePen(QPen(theme.neutral));
  target.setTickPen(QPen(theme.neutral));
  target.setLabelColor(theme.text);
  target.setTickLabelColor(theme.text);
  target.grid()->setPen(QPen(theme.grid));
  target.grid()->setZeroLinePen(QPen(theme.grid));
}

Interval rangeFor(const Axis& axis, const std::vector<double>& values) {
  if (axis.range) {
    return *axis.range;
  }
  if (axis.scale == Axis::Scale::Categories) {
    return {-0.6, std::max(1.0, static_cast<double>(axis.categories.size())) - 0.4};
  }
  const bool log = axis.scale == Axis::Scale::Log2;
  ValueRange range;
  for (const double value : values) {
    if (const double position = log ? std::log2(value) : value; std::isfinite(position)) {
      range.include(position);
    }
  }
  if (range.empty()) {
    range = {0, 1};
  }
  const double span = range.max - range.min;
  const double margin = std::max(0.05 * span, log || span == 0 ? 0.5 : 0.0);
  if (log) {
    return {std::exp2(range.min - margin), std::exp2(range.max + margin)};
  }
  return {axis.fromZero && range.min >= 0 ? 0 : range.min - margin, range.max + 1.5 * margin};
}

}  // namespace taper
