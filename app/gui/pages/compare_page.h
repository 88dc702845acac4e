#pragma once

#include "app/gui/pages/page.h"
#include "engine/compare/comparison.h"

namespace taper {

class CompareView;
class ComparePanel;
class FindingsView;

/// Compares two runs again whenever the panel changes, and loads the selected tensor's details.
class ComparePage : public Page {
public:
  explicit ComparePage(Session& session);

  bool isBusy() const override { return jobs_.isBusy() || detailLane_.isBusy(); }
  QString activity() const override { return jobs_.isBusy() ? "Comparing" : ""; }
  double progress() const override { return jobs_.progress(); }
  void cancel() override;
  bool takeDropped(const std::vector<Path>& paths) override;
  std::vector<Path> inputs() const override;

private:
  using Shared = std::shared_ptr<const Comparison>;

  void compare();
  void show(Shared comparison, Shared fixed);
  void clear(const std::string& placeholder);
  void choose(std::size_t tensor);

  ComparePanel* panel_;
  CompareView* view_;
  FindingsView* findings_;
  Shared comparison_;
  Shared fixed_;
  JobTracker jobs_;
  JobTracker detailLane_;
};

}  // namespace taper
