#include "app/gui/window/baseline_flipper.h"

#include <QApplication>
#include <QKeyEvent>

#include "widgets/charts/chart_view.h"

namespace taper {

BaselineFlipper::BaselineFlipper(QWidget& window, const RunKeeper& runs)
    : window_(&window), runs_(&runs) {
  connect(runs_, &RunKeeper::logChanged, this, &BaselineFlipper::takeBaseline);
  qApp->installEventFilter(this);
}

void BaselineFlipper::takeBaseline() {
  const StudyRun* run = runs_->log()->baselineRun();
  if (std::exchange(run_, run != nullptr ? run->id : "") == run_) {
    return;
  }
  const auto charts = std::make_shared<std::vector<Chart>>();
  if (run != nullptr) {
    std::ranges::transform(run->section.figures, std::back_inserter(*charts), &Figure::chart);
  }
  for (ChartView* view : window_->findChildren<ChartView*>()) {
    view->setBaselineCharts(charts);
  }
}

void BaselineFlipper::flip(bool flipped) {
  bool shows = false;
  for (ChartView* view : window_->findChildren<ChartView*>()) {
    shows |= view->flipToBaseline(flipped) && view->isVisible();
  }
  if (flipped && !shows) {
    emit remark(run_.empty() ? "Pin a baseline on the Runs page first."
                             : "The baseline has no chart like those on this page.");
  }
}

bool BaselineFlipper::eventFilter(QObject* watched, QEvent* event) {
  if (event->type() == QEvent::WindowDeactivate && watched == window_) {
    flip(false);
  }
  if (event->type() != QEvent::KeyPress && event->type() != QEvent::KeyRelease) {
    return false;
  }
  const auto* key = static_cast<QKeyEvent*>(event);
  const auto* widget = qobject_cast<QWidget*>(watched);
  if (key->key() != Qt::Key_B || key->modifiers() != Qt::NoModifier || widget == nullptr ||
      widget->window() != window_ || widget->inherits("QLineEdit") ||
      widget->inherits("QComboBox")) {
    return false;
  }
  if (!key->isAutoRepeat()) {
    flip(event->type() == QEvent::KeyPress);
  }
  return true;
}

}  // namespace taper
