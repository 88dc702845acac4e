#pragma once

// These functions make the small widgets that all pages and panels share.

#include <QBoxLayout>
#include <QComboBox>
#include <QLabel>
#include <QPainter>
#include <QPushButton>
#include <QToolButton>

#include "widgets/style/qt_text.h"

namespace taper {

/// Makes a label for one line of plain text, which is elided rather than widening its page.
inline QLabel* caption(const QString& name) {
  class Caption : public QLabel {
  protected:
    void paintEvent(QPaintEvent* /*event*/) override {
      QPainter(this).drawText(
          contentsRect(), Qt::AlignVCenter,
          fontMetrics().elidedText(text(), Qt::ElideRight, contentsRect().width()));
    }
  };
  auto* label = new Caption;
  label->setObjectName(name);
  label->setTextFormat(Qt::PlainText);
  label->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
  label->setContentsMargins(8, 4, 8, 4);
  return label;
}

/// Makes a label for plain text that wraps and can be selected.
inline QLabel* wrappedLabel(const QString& name) {
  auto* label = new QLabel;
  label->setObjectName(name);
  label->setTextFormat(Qt::PlainText);
  label->setWordWrap(true);
  label->setTextInteractionFlags(Qt::TextSelectableByMouse);
  label->setAlignment(Qt::AlignTop);
  label->setMinimumWidth(1);
  return label;
}

/// Uses a bold font rather than a style sheet, which would also freeze the widget's colours.
inline void makeBold(QWidget* widget) {
  QFont font;
  font.setBold(true);
  widget->setFont(font);
}

inline QPushButton* pushButton(const QString& label, const QString& help) {
  auto* button = new QPushButton(label);
  button->setObjectName(label);
  button->setToolTip(tooltip(help));
  return button;
}

/// Lays widgets out side by side. The first one takes the spare width.
inline QWidget* row(std::initializer_list<QWidget*> widgets) {
  auto* line = new QWidget;
  line->setSizePolicy(QSizePolicy::Preferred, QSizePolicy::Fixed);
  auto* layout = new QHBoxLayout(line);
  layout->setContentsMargins({});
  for (QWidget* widget : widgets) {
    layout->addWidget(widget, layout->count() == 0 ? 1 : 0);
  }
  return line;
}

inline QWidget* column(std::initializer_list<QWidget*> widgets, QWidget* page = new QWidget) {
  auto* layout = new QVBoxLayout(page);
  layout->setContentsMargins({});
  layout->setSpacing(2);
  for (QWidget* widget : widgets) {
    layout->addWidget(widget);
  }
  return page;
}

/// Makes a combo box whose width does not depend on its longest entry.
inline QComboBox* narrowCombo(const QString& name) {
  auto* combo = new QComboBox;
  combo->setObjectName(name);
  combo->setAccessibleName(name);
  combo->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
  combo->setMinimumContentsLength(10);
  combo->setMaxVisibleItems(24);
  return combo;
}

/// Makes a button that unfolds the settings which few people change, while it is checked.
inline QToolButton* moreButton(const QString& name) {
  auto* button = new QToolButton;
  button->setObjectName(name);
  button->setCheckable(true);
  button->setAutoRaise(true);
  button->setToolButtonStyle(Qt::ToolButtonTextBesideIcon);
  const auto show = [button](bool isOpen) {
    button->setText(isOpen ? "Fewer settings" : "More settings");
    button->setArrowType(isOpen ? Qt::UpArrow : Qt::RightArrow);
  };
  QObject::connect(button, &QToolButton::toggled, button, show);
  show(false);
  return button;
}

inline QToolButton* exportButton() {
  auto* button = new QToolButton;
  button->setText("Export chart…");
  button->setToolTip("As PNG, SVG, PDF or CSV (Ctrl+E). Right-click any chart to export it.");
  button->setFocusPolicy(Qt::TabFocus);
  return button;
}

}  // namespace taper
