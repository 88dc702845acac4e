#pragma once

#include <QWidget>
#include <functional>
#include <vector>

namespace taper {

/// What a page shows before anything is open: what to drop on it, and an example to try.
class WelcomeView : public QWidget {
public:
  struct Button {
    QString label;
    std::function<void()> onClicked;
  };

  /// `html` is Taper's own text.
  WelcomeView(const QString& html, const std::vector<std::vector<Button>>& rows);
};

}  // namespace taper
