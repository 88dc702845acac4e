#pragma once

#include <optional>

#include "app/gui/pages/page.h"
#include "engine/ffn/ffn_sweep.h"

namespace taper {

class FfnView;
class FfnPanel;

/// Times the panel's feed-forward block under the study's recipes, and shows each result as it
/// comes in. The explorer's own work is paused meanwhile, so that it does not disturb the timing.
class FfnPage : public Page {
public:
  explicit FfnPage(Session& session);

  void shown() override;
  /// Stops the sweep, and keeps the measurements that have finished.
  void cancel() override;

  bool isBusy() const override { return jobs_.isBusy(); }
  QString activity() const override { return isBusy() ? "Timing the FFN" : ""; }
  double progress() const override { return jobs_.progress(); }
  std::vector<Path> inputs() const override { return {shown_ ? shown_->request.input : ""}; }

private:
  /// Everything that a sweep's results depend on.
  struct Setup {
    std::shared_ptr<const Workspace> workspace;
    FfnRequest request;
    std::string device;

    bool operator==(const Setup&) const = default;
  };

  /// Returns the current setup. Throws InputError if the panel's choices cannot be run.
  Setup setup() const;
  void run();
  void offerBlocks();
  void showActivity();
  void showWhetherOutdated();

  FfnPanel* panel_;
  FfnView* view_;
  /// The blocks found in the open dataset, which wait here until they are passed to the panel.
  std::optional<std::vector<BlockChoice>> unofferedBlocks_;
  std::optional<Setup> shown_;
  bool pausedExplorer_ = false;
  JobTracker jobs_;
};

}  // namespace taper
