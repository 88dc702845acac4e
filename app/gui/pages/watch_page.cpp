#include "app/gui/pages/watch_page.h"

#include "engine/training/dumps.h"
#include "engine/watch/timeline_charts.h"
#include "kernels/base/stopwatch.h"
#include "widgets/recipe/recipe_set_panel.h"
#include "widgets/style/qt_text.h"
#include "widgets/watch/watch_panel.h"
#include "widgets/watch/watch_view.h"

namespace taper {

WatchPage::WatchPage(Session& session)
    : Page(session),
      panel_(new WatchPanel),
      recipes_(new RecipeSetPanel(session.shelf, "Watch", {"hif8", "hif8-delayed", "fp8"},
                                  tensorRecipeFields())),
      view_(new WatchView) {
  layout_ = {.name = "Watch",
             .question = "How do a running job's tensors change from step to step?",
             .controls = panel_,
             .results = view_,
             .side = recipes_,
             .isLongRunning = true,
             .isLive = true};
  connectDeck(view_->deck());
  connectRecipes(*recipes_);
  connect(panel_, &WatchPanel::folderChanged, this, &WatchPage::changeFolder);
  connect(panel_, &WatchPanel::exampleRequested, this, &WatchPage::tryExample);
  connect(&exampleLane_, &JobTracker::failed, this, &Activity::failed);
  // These two are queued, as a job's own results can trigger them and would cancel it too early.
  connect(panel_, &WatchPanel::tensorChanged, this, &WatchPage::refresh, Qt::QueuedConnection);
  connect(view_, &WatchView::stepChanged, this, &WatchPage::refresh, Qt::QueuedConnection);
  connect(recipes_, &RecipeSetPanel::tickedChanged, this, &WatchPage::refresh);
  connect(view_, &WatchView::exploreRequested, this, [this] {
    if (!stepFiles_.empty()) {
      files().open({stepFiles_});
    }
  });
  connect(&jobs_, &JobTracker::changed, this, &Activity::activityChanged);
  connect(&jobs_, &JobTracker::failed, this, [this](const QString& message) {
    timer_.stop();
    emit failed(message);
  });
  timer_.setInterval(500);
  connect(&timer_, &QTimer::timeout, this, [this] {
    if (!jobs_.isBusy() && view_->isVisible()) {
      poll();
    }
  });
}

QString WatchPage::activity() const {
  return jobs_.isBusy() && progress() >= 0 ? "Reading the steps" : "";
}

void WatchPage::cancel() {
  timer_.stop();
  jobs_.cancel();
  showNothing("Stopped. Choose a tensor to go on.");
}

bool WatchPage::takeDropped(const std::vector<Path>& paths) {
  std::error_code missing;
  const Path& path = paths.front();
  panel_->setFolder(std::filesystem::is_regular_file(path, missing) ? path.parent_path() : path);
  return true;
}

void WatchPage::tryExample() {
  const Path temporary = files().temporaryFolder();
  const Path folder = temporary / "synthetic-training";
  if (temporary.empty()) {
    emit failed("There is no temporary folder for the example; set TMPDIR.");
    return;
  }
  panel_->setFolder(folder);
  exampleLane_.start([folder](const Job& job, const auto&) { writeSampleSteps(folder, job); });
}

void WatchPage::showNothing(const std::string& reason) {
  stepFiles_.clear();
  sections_.clear();
  answer("");
  view_->setTimeline(nullptr, reason);
}

void WatchPage::changeFolder() {
  jobs_.cancel();
  timer_.stop();
  const Path folder = panel_->folder();
  watched_ = folder.empty() ? nullptr : std::make_shared<FolderWatch>(folder);
  panel_->setOverview({});
  view_->setOverview({});
  showNothing(watched_ ? "Waiting for the first step…" : "");
  emit failed("");
  refresh();
}

void WatchPage::refresh() {
  if (watched_) {
    isUpToDate_ = false;
    timer_.start();
    poll();
  }
}

void WatchPage::poll() {
  const Choices choices{panel_->folder(), panel_->selectedTensor(), recipes_->tickedRecipes(),
                        view_->step(), &explorer().device()};
  jobs_.start([=, this, watched = watched_, isUpToDate = isUpToDate_](
                  const Job& job, const JobTracker::Deliver& deliver) {
    const bool hasChanged = watched->poll(job);
    if (hasChanged || !isUpToDate) {
      work(*watched, choices, job, deliver);
    }
  });
}

void WatchPage::work(FolderWatch& watch, const Choices& choices, const Job& job,
                     const JobTracker::Deliver& deliver) {
  deliver([this, overview = watch.overview()] {
    panel_->setOverview(overview);
    view_->setOverview(overview);
  });
  if (choices.tensor.empty() || choices.recipes.empty()) {
    deliver([this, hasTensor = !choices.tensor.empty()] {
      showNothing(hasTensor ? "Tick a recipe on the right." : "Waiting for the first step…");
      isUpToDate_ = true;
    });
    return;
  }
  // Progress is reported only after 300 ms, so that a quick job does not flicker the status bar.
  const Stopwatch taken;
  const Job slow{job.stop, [&](double share) {
                   if (taken.milliseconds() > 300) {
                     job.report(share);
                   }
                 }};
  const auto timeline = std::make_shared<const Timeline>(
      timelineOf(watch, choices.tensor, choices.recipes, *choices.device, slow));
  deliver([=, this, files = choices.step ? watch.filesAt(*choices.step) : std::vector<Path>()] {
    stepFiles_ = files;
    sections_ = {
        [=](const Job&) { return timelineSection(choices.folder, choices.recipes, *timeline); }};
    answer(timelineHeadline(*timeline));
    view_->setTimeline(timeline);
    if (!timeline->failures.empty()) {
      emit failed(qtText(timeline->failures.front()));
    }
  });
  std::shared_ptr<const TensorDetail> shown;
  if (auto detail =
          choices.step ? stepDetailOf(watch, *timeline, *choices.step, *choices.device, job.quiet())
                       : std::nullopt) {
    shown = std::make_shared<const TensorDetail>(std::move(*detail));
  }
  deliver([=, this] {
    view_->setDetail(shown);
    isUpToDate_ = true;
  });
}

std::vector<Path> WatchPage::inputs() const {
  return {panel_->folder()};
}

}  // namespace taper
