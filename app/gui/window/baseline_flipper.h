#pragma once

#include <QWidget>

#include "app/gui/session/run_keeper.h"

namespace taper {

/// Gives all of a window's charts those of the baseline, and shows them while B is held.
class BaselineFlipper : public QObject {
  Q_OBJECT

public:
  BaselineFlipper(QWidget& window, const RunKeeper& runs);

signals:
  /// Says why holding the key shows nothing.
  void remark(const QString& message);

protected:
  bool eventFilter(QObject* watched, QEvent* event) override;

private:
  void takeBaseline();
  void flip(bool flipped);

  QWidget* window_;
  const RunKeeper* runs_;
  std::string run_;  ///< The id of the baseline's run, or empty.
};

}  // namespace taper
