#pragma once

#include <QTimer>

#include "app/gui/pages/page.h"
#include "engine/watch/timeline.h"

namespace taper {

class WatchView;
class WatchPanel;

/// Polls the watched folder twice a second, and keeps the page up to date. It does not rely on file
/// system events, since a job that writes from another machine raises none here.
class WatchPage : public Page {
public:
  explicit WatchPage(Session& session);

  bool isBusy() const override { return jobs_.isBusy() || exampleLane_.isBusy(); }
  QString activity() const override;
  double progress() const override { return jobs_.progress(); }
  /// Stops watching until another tensor, step or recipe is chosen.
  void cancel() override;
  bool takeDropped(const std::vector<Path>& paths) override;
  std::vector<Path> inputs() const override;

private:
  /// The user's choices, copied so that a job can read them.
  struct Choices {
    Path folder;
    std::string tensor;
    std::vector<Recipe> recipes;
    std::optional<std::size_t> step;
    Device* device = nullptr;
  };

  void tryExample();
  void showNothing(const std::string& reason);
  void changeFolder();
  void refresh();
  void poll();
  void work(FolderWatch& watch, const Choices& choices, const Job& job,
            const JobTracker::Deliver& deliver);

  WatchPanel* panel_;
  RecipeSetPanel* recipes_;
  WatchView* view_;
  std::shared_ptr<FolderWatch> watched_;  ///< Only jobs on `jobs_` call its methods.
  std::vector<Path> stepFiles_;
  bool isUpToDate_ = false;  ///< Whether the results on the page are for the current choices.
  QTimer timer_;
  JobTracker jobs_;
  JobTracker exampleLane_;
};

}  // namespace taper
