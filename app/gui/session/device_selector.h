#pragma once

#include <QComboBox>
#include <map>

#include "app/gui/jobs/job_tracker.h"
#include "kernels/selection/device_choice.h"

namespace taper {

/// The status bar's list of devices. It always shows the one in use, which is the CPU until a GPU
/// has been found and checked in the background. Devices stay open for as long as it lives.
class DeviceSelector : public QComboBox {
  Q_OBJECT

public:
  DeviceSelector();

  /// Lists the GPUs and switches to the device `name`, which `isDeviceName` must accept. For
  /// "auto", the user's last choice is preferred.
  void start(const std::string& name);

  Device& device() const { return *open_.at(current_); }
  bool isBusy() const { return jobs_.isBusy(); }
  const QString& lastNotice() const { return lastNotice_; }
  /// Rebuilds the list. Call it when a device's description may have changed.
  void refresh();

signals:
  void deviceChanged();
  void activityChanged();
  /// Reports why a device is not used, or is used only in part.
  void warning(const QString& message);

private:
  void choose(const std::string& name);
  void open(const std::function<std::string(const GpuSurvey&)>& nameIn);
  void adopt(const ChosenDevice& chosen);
  void notice(const QString& message);

  std::map<std::string, std::shared_ptr<Device>> open_;
  std::string current_;
  QString lastNotice_;
  std::optional<GpuSurvey> survey_;
  JobTracker jobs_;
};

}  // namespace taper
