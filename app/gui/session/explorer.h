#pragma once

#include <QObject>
#include <QTimer>
#include <functional>
#include <memory>
#include <optional>

#include "app/gui/jobs/job_tracker.h"
#include "engine/analysis/heat_map.h"
#include "engine/analysis/replay.h"
#include "engine/analysis/tensor_detail.h"
#include "engine/study/study.h"

namespace taper {

/// Holds the open tensors and the study, and runs the background work that keeps their results up
/// to date. Every change gets estimates at once, and exact results when the user pauses.
class Explorer : public QObject {
  Q_OBJECT

public:
  Explorer();

  /// Returns the open document. Its workspace is null until something is open.
  const Document& document() const { return document_; }
  const Study& study() const { return document_.study; }
  const std::string& filter() const { return filter_; }
  bool countsAll() const { return countsAll_; }
  std::optional<std::size_t> selected() const { return selected_; }
  Device& device() const { return *device_; }
  /// Returns a function that makes the current request. Call it in a job: it visits every tensor.
  std::function<ModelRequest()> request() const;

  void setDocument(Document document, bool keepFilter);
  /// Restarts unfinished work on `device`, which must outlive the explorer.
  void setDevice(Device& device);
  void setStudyPath(const Path& path) { document_.studyPath = path; }
  void setStudy(const Study& study);
  void setFilter(const std::string& filter);
  /// Sets whether totals cover more tensors than the operands of matrix products.
  void setCountsAll(bool all);
  void select(std::size_t tensor);
  void requestHeatMap(std::size_t tensor, const HeatMapRequest& request);
  /// Runs a search for settings, which a change of the study or of the tensors cancels.
  void startTuning(JobTracker::Work work) { tuningLane_.start(std::move(work)); }
  /// Sets whether the replay is kept up to date. It reads many dumps, so it runs only while shown.
  void setReplayWanted(bool wanted);

  /// Sets the function that lists the tensors on screen, which get exact results first.
  void setVisibleTensors(std::function<std::vector<std::size_t>()> visible) {
    visibleTensors_ = std::move(visible);
  }

  /// Pausing stops the scan and the exact passes. Estimates for what is scanned carry on.
  void setPaused(bool paused);
  bool isPaused() const { return paused_; }
  bool isScanning() const { return scanLane_.isBusy(); }
  bool isBusy() const;
  /// Returns the progress of the first busy job that has reported any, or a negative number.
  double progress() const;

signals:
  /// Signals that the open tensors, or those that pass the filter, have changed.
  void tensorsChanged();
  /// Signals that the study, the selection, the filter or the device has changed.
  void choicesChanged();
  void modelChanged(const std::shared_ptr<const taper::ModelAnalysis>& model);
  /// While there is nothing to draw, `detail` is null and `placeholder` says why.
  void detailChanged(const std::shared_ptr<const taper::TensorDetail>& detail,
                     const std::string& placeholder);
  void heatMapChanged(const std::shared_ptr<const taper::HeatMap>& map);
  void replayChanged(const std::shared_ptr<const taper::Replay>& replay);
  void activityChanged();
  void failed(const QString& message);

private:
  void startScan();
  void refreshModel();
  void refreshDetail();
  void refreshReplay();
  std::array<const JobTracker*, 6> lanes() const {
    return {&tuningLane_, &scanLane_, &modelLane_, &detailLane_, &mapLane_, &replayLane_};
  }

  Document document_;
  Device* device_ = &cpuDevice();
  std::string filter_;
  std::optional<std::size_t> selected_;
  bool countsAll_ = false;
  bool paused_ = false;
  bool replayWanted_ = false;
  std::function<std::vector<std::size_t>()> visibleTensors_;
  QTimer rowsTimer_;
  JobTracker::Work mapWork_;  ///< The heat map's job, kept to be started again after a pause.

  JobTracker scanLane_;
  JobTracker modelLane_;
  JobTracker detailLane_;
  JobTracker mapLane_;
  JobTracker replayLane_;
  JobTracker tuningLane_;
};

}  // namespace taper
