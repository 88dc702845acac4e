#include "app/gui/device_selector.h"

#include <QSettings>
#include <QStandardItemModel>

#include <fmt/format.h>

#include "widgets/qt_text.h"

namespace taper {
namespace {

/// Set while the user's last choice was not the first GPU, which "auto" gives anyway.
constexpr const char* kSetting = "device";

}  // namespace

DeviceSelector::DeviceSelector() {
  setObjectName("Device");
  setAccessibleName("Device");
  setToolTip("Where tensors are scanned and quantized, and blocks are timed");
  setSizeAdjustPolicy(QComboBox::AdjustToContents);
  // The wheel and the arrow keys would change the device in passing.
  setFocusPolicy(Qt::TabFocus);
  adopt(chosenCpu());
  connect(&lane_, &JobLane::changed, this, &DeviceSelector::activityChanged);
  connect(&lane_, &JobLane::failed, this, [this](const QString& cause) {
    notice("That GPU cannot be used: " + cause + ". Work stays on " + currentText() + ".");
  });
  connect(this, &QComboBox::activated, this, [this] {
    const std::string name = currentData().toString().toStdString();
    refresh();
    open(name, true);
  });
}

void DeviceSelector::start(const std::string& name) {
  const std::string last = QSettings().value(kSetting).toString().toStdString();
  open(name == "auto" && isDeviceName(last) ? last : name, false);
}

void DeviceSelector::open(const std::string& name, bool byUser) {
  const auto finish = [this, byUser](const ChosenDevice& chosen) {
    if (byUser) {
      const bool usual = survey_ && !survey_->gpus.empty() && chosen.name == survey_->gpus[0].id();
      QSettings().setValue(kSetting, usual ? "auto" : qtText(chosen.name));
    }
    adopt(chosen);
  };
  if (survey_ && open_.contains(name)) {
    lane_.cancel();
    finish({name, open_.at(name)});
    return;
  }
  lane_.start([this, name, finish](const Job&, const JobLane::Deliver& deliver) {
    deliver([this, survey = surveyGpus()] {
      survey_ = survey;
      refresh();
    });
    deliver([finish, chosen = chooseDevice(name)] { finish(chosen); });
  });
}

void DeviceSelector::adopt(const ChosenDevice& chosen) {
  open_.emplace(chosen.name, chosen.device);
  const bool changed = std::exchange(current_, chosen.name) != chosen.name;
  refresh();
  if (changed) {
    emit deviceChanged();
  }
  if (!chosen.notices.empty()) {
    notice(qtText(fmt::to_string(fmt::join(chosen.notices, " "))));
  }
}

void DeviceSelector::notice(const QString& message) {
  lastNotice_ = message;
  emit noticed(message);
}

void DeviceSelector::refresh() {
  const auto add = [this](const std::string& name, const std::string& text,
                          const std::string& why) {
    const auto device = open_.find(name);
    addItem(qtText(device != open_.end() ? device->second->description() : text), qtText(name));
    QStandardItem* item = qobject_cast<QStandardItemModel*>(model())->item(count() - 1);
    item->setEnabled(why.empty());
    item->setToolTip(qtText(why).toHtmlEscaped());
  };
  clear();
  add("cpu", "", "");
  if (survey_ && survey_->gpus.empty()) {
    // The cause alone; the tip has what to do about it.
    const std::string& why = survey_->whyNone;
    add("", "No GPU: " + why.substr(0, why.find_first_of(":;")), why);
  }
  for (const GpuInfo& gpu : survey_ ? survey_->gpus : std::vector<GpuInfo>()) {
    add(gpu.id(), gpu.description() + (gpu.whyUnusable.empty() ? "" : ", unusable"),
        gpu.whyUnusable);
  }
  setCurrentIndex(findData(qtText(current_)));
}

}  // namespace taper
