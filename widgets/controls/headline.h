#pragma once

#include <QLabel>

namespace taper {

/// A few lines of plain text. Their height is fixed, so that the page below stays still while they
/// change, and text that is too long gets a smaller font.
class Headline : public QLabel {
public:
  Headline(const QString& name, const QFont& font, int lines = 2);

protected:
  void paintEvent(QPaintEvent* event) override;
};

}  // namespace taper
