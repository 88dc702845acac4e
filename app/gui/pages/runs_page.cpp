#include "app/gui/pages/runs_page.h"

#include <QLabel>
#include <QMessageBox>

#include "engine/study/recommendation.h"
#include "widgets/charts/chart_view.h"
#include "widgets/runs/runs_view.h"

namespace taper {

RunsPage::RunsPage(Session& session) : Page(session), view_(new RunsView) {
  layout_ = {"Runs", "What has been run, and which recipe does it speak for?", nullptr, view_,
             view_->details()};
  RunKeeper* runs = &session.runs;
  connect(runs, &RunKeeper::logChanged, this, &RunsPage::showLog);
  connect(runs, &Activity::failed, this, &Activity::failed);
  connect(runs, &Activity::done, this, &Activity::done);
  connect(view_, &RunsView::pinRequested, runs, &RunKeeper::pin);
  connect(view_, &RunsView::reportRequested, &session, &Session::reportWanted);
  connect(&view_->chart(), &ChartView::exportRequested, this, &RunsPage::exportChart);
  connect(view_, &RunsView::removalRequested, this, [this, runs](const std::string& run) {
    if (QMessageBox::question(view_, "Taper", "Delete this run from the study for good?",
                              QMessageBox::Yes | QMessageBox::No,
                              QMessageBox::No) == QMessageBox::Yes) {
      runs->remove(run);
    }
  });
  // A study that only analyses tensors opens on them.
  connect(&files(), &FileActions::studyOpened, this, [this, runs] {
    const auto isOther = [](const StudyRun& run) { return run.command() != "analyze"; };
    if (explorer().document().studyPath.empty() ||
        std::ranges::any_of(runs->log()->runs, isOther)) {
      emit raiseRequested();
    }
  });
}

void RunsPage::showLog() {
  const std::shared_ptr<const RunLog>& log = session().runs.log();
  view_->setLog(log);
  if (const std::optional<Recommendation> recommendation = recommend(*log)) {
    answer(recommendation->section.findings.front());
  } else {
    answer(log->runs.empty() ? "" : "The last run: " + log->runs.back().section.findings.front());
  }
}

void RunsPage::exportChart() {
  session().exports.exportReadyChart(view_->chart().chart(), "run");
}

}  // namespace taper
