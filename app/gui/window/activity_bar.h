#pragma once

#include <QElapsedTimer>
#include <QWidget>
#include <vector>

class QLabel;
class QProgressBar;
class QPushButton;

namespace taper {

class DeviceSelector;
class Explorer;
class Activity;

/// Shows the current background work in the status bar, with a button that cancels it.
class ActivityBar : public QWidget {
  Q_OBJECT

public:
  /// The bar shows the first of `activities` that is busy, or the explorer's work if none is.
  ActivityBar(std::vector<Activity*> activities, Explorer& explorer, DeviceSelector& devices);

private:
  /// Returns the first activity that has something to show, or null if there is none.
  Activity* shownActivity() const;
  /// Returns ", about 2 min left" once the work has shown its pace, and otherwise nothing.
  QString timeLeft(double share);
  void refresh();
  void stopOrResume();

  std::vector<Activity*> activities_;
  Explorer* explorer_;
  DeviceSelector* devices_;
  QLabel* label_;
  QProgressBar* progress_;
  QPushButton* stop_;
  // When the present work first reported its progress, and what that was then and is now.
  QElapsedTimer sinceFirst_;
  double first_ = -1;
  double last_ = -1;
};

}  // namespace taper
