#include "app/gui/window/activity_bar.h"

#include <QBoxLayout>
#include <QLabel>
#include <QProgressBar>
#include <QPushButton>
#include <cmath>

#include "app/gui/jobs/activity.h"
#include "app/gui/session/device_selector.h"
#include "app/gui/session/explorer.h"

namespace taper {

ActivityBar::ActivityBar(std::vector<Activity*> activities, Explorer& explorer,
                         DeviceSelector& devices)
    : activities_(std::move(activities)),
      explorer_(&explorer),
      devices_(&devices),
      label_(new QLabel),
      progress_(new QProgressBar),
      stop_(new QPushButton) {
  label_->setObjectName("Activity");
  label_->setTextFormat(Qt::PlainText);
  progress_->setMaximumWidth(160);
  progress_->setTextVisible(false);
  stop_->setObjectName("Stop");
  auto* layout = new QHBoxLayout(this);
  layout->setContentsMargins({});
  layout->addStretch();
  for (QWidget* widget : std::initializer_list<QWidget*>{label_, progress_, stop_}) {
    layout->addWidget(widget);
  }
  // The bar keeps its height when the button comes and goes.
  setMinimumHeight(stop_->sizeHint().height());

  for (const Activity* shown : activities_) {
    connect(shown, &Activity::activityChanged, this, &ActivityBar::refresh);
  }
  connect(explorer_, &Explorer::activityChanged, this, &ActivityBar::refresh);
  connect(devices_, &DeviceSelector::activityChanged, this, &ActivityBar::refresh);
  connect(stop_, &QPushButton::clicked, this, &ActivityBar::stopOrResume);
  refresh();
}

Activity* ActivityBar::shownActivity() const {
  const auto found = std::ranges::find_if(
      activities_, [](const Activity* shown) { return !shown->activity().isEmpty(); });
  return found != activities_.end() ? *found : nullptr;
}

QString ActivityBar::timeLeft(double share) {
  // Other work shows by a share that falls or is unknown.
  if (std::exchange(last_, share) > share || first_ < 0) {
    first_ = share;
    sinceFirst_.start();
  }
  const double seconds = static_cast<double>(sinceFirst_.elapsed()) / 1000;
  if (share - first_ < 0.02 || seconds < 2 || share >= 1) {
    return {};
  }
  const double left = seconds * (1 - share) / (share - first_);
  return left > 90 ? QString(", about %1 min left").arg(std::round(left / 60))
                   : QString(", about %1 s left").arg(5 * std::ceil(left / 5));
}

void ActivityBar::refresh() {
  const Activity* shown = shownActivity();
  const double share = shown != nullptr ? shown->progress() : explorer_->progress();
  // Estimates take a moment and report nothing, so they do not make the bar flicker.
  const bool working = shown != nullptr || explorer_->isScanning() || share >= 0;
  QString text;
  if (shown != nullptr) {
    text = shown->activity();
  } else if (working) {
    text = explorer_->isScanning() ? "Scanning" : "Reading for exact figures";
  } else if (explorer_->isPaused()) {
    text = "Stopped: figures with ≈ are estimates";
  } else if (devices_->isBusy()) {
    text = "Checking the GPU";
  }
  label_->setText(text + timeLeft(working ? share : -1));
  progress_->setVisible(working);
  // Setting a value would repaint the window at once, in the middle of whatever started the job.
  progress_->setUpdatesEnabled(false);
  progress_->setValue(static_cast<int>(100 * std::max(share, 0.0)));
  progress_->setUpdatesEnabled(true);
  stop_->setText(working ? "Cancel" : "Resume");
  stop_->setVisible(working || explorer_->isPaused());
}

void ActivityBar::stopOrResume() {
  if (Activity* shown = shownActivity()) {
    shown->cancel();
  } else {
    explorer_->setPaused(stop_->text() == "Cancel");
  }
}

}  // namespace taper
