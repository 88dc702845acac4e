#pragma once

// Small widgets that every page and panel makes alike.

#include <QBoxLayout>
#include <QComboBox>
#include <QLabel>
#include <QToolButton>

namespace taper {

/// One line of plain text, which is cut off before it widens its page.
inline QLabel* caption(const QString& name) {
  auto* label = new QLabel;
  label->setObjectName(name);
  label->setTextFormat(Qt::PlainText);
  label->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
  label->setContentsMargins(8, 4, 8, 4);
  return label;
}

inline QWidget* column(std::initializer_list<QWidget*> widgets) {
  auto* page = new QWidget;
  auto* layout = new QVBoxLayout(page);
  layout->setContentsMargins({});
  layout->setSpacing(2);
  for (QWidget* widget : widgets) {
    layout->addWidget(widget);
  }
  return page;
}

/// A list whose longest entry does not set its width.
inline QComboBox* narrowCombo(const QString& name) {
  auto* combo = new QComboBox;
  combo->setObjectName(name);
  combo->setAccessibleName(name);
  combo->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
  combo->setMinimumContentsLength(10);
  combo->setMaxVisibleItems(24);
  return combo;
}

inline QToolButton* exportButton() {
  auto* button = new QToolButton;
  button->setText("Export chart…");
  button->setToolTip("As PNG, SVG, PDF or CSV (Ctrl+E). Right-click any chart to export it.");
  button->setFocusPolicy(Qt::TabFocus);
  return button;
}

}  // namespace taper
