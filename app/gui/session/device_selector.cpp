#include "app/gui/session/device_selector.h"

#include <QStandardItemModel>
#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "widgets/style/preferences.h"
#include "widgets/style/qt_text.h"

namespace taper {
namespace {

/// The key of the user's last choice. Choosing the first GPU clears it, which restores "auto".
constexpr const char* kSetting = "device";

}  // namespace

DeviceSelector::DeviceSelector() {
  setObjectName("Device");
  setAccessibleName("Device");
  setToolTip("Where tensors are scanned and quantized, and blocks are timed");
  setSizeAdjustPolicy(QComboBox::AdjustToContents);
  // A click must not take the focus, or keys meant for the tensors would change the device.
  setFocusPolicy(Qt::TabFocus);
  adopt(chosenCpu());
  connect(&jobs_, &JobTracker::changed, this, &DeviceSelector::activityChanged);
  connect(&jobs_, &JobTracker::failed, this, &DeviceSelector::notice);
  connect(this, &QComboBox::activated, this,
          [this] { choose(currentData().toString().toStdString()); });
}

void DeviceSelector::start(const std::string& name) {
  const std::string last = preference(kSetting).toString().toStdString();
  open([name, last](const GpuSurvey& survey) {
    const bool stillThere =
        last == "cpu" || std::ranges::count(survey.gpus, last, &GpuInfo::id) > 0;
    return name == "auto" && stillThere ? last : name;
  });
}

void DeviceSelector::choose(const std::string& name) {
  const bool first = survey_ && !survey_->gpus.empty() && name == survey_->gpus.front().id();
  setPreference(kSetting, first ? "" : qtText(name));
  if (survey_ && open_.contains(name)) {
    jobs_.cancel();
    adopt({name, open_.at(name)});
    return;
  }
  refresh();
  open([name](const GpuSurvey&) { return name; });
}

void DeviceSelector::open(const std::function<std::string(const GpuSurvey&)>& nameIn) {
  jobs_.start([this, nameIn](const Job&, const JobTracker::Deliver& deliver) {
    const GpuSurvey survey = surveyGpus();
    deliver([this, survey] {
      survey_ = survey;
      refresh();
    });
    try {
      deliver([this, chosen = chooseDevice(nameIn(survey))] { adopt(chosen); });
    } catch (const DeviceError& error) {
      deliver([this, cause = qtText(error.what())] {
        notice("Work stays on " + currentText() + ", since " + cause + ".");
      });
    }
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
  emit warning(message);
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
    // The entry shows only the cause. Its tooltip also says what to do about it.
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
