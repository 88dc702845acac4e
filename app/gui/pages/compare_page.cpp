#include "app/gui/pages/compare_page.h"

#include "engine/compare/compare_tables.h"
#include "widgets/compare/compare_panel.h"
#include "widgets/compare/compare_view.h"
#include "widgets/compare/findings_view.h"

namespace taper {

ComparePage::ComparePage(Session& session)
    : Page(session), panel_(new ComparePanel), view_(new CompareView), findings_(new FindingsView) {
  layout_ = {"Compare", "Where do two runs part, and why?", panel_, view_, findings_};
  connectDeck(view_->deck());
  connect(panel_, &ComparePanel::compareRequested, this, &ComparePage::compare);
  connect(panel_, &ComparePanel::warning, this, &Activity::failed);
  connect(view_, &CompareView::tensorChosen, this, &ComparePage::choose);
  connect(&jobs_, &JobTracker::changed, this, &Activity::activityChanged);
  connect(&detailLane_, &JobTracker::failed, this, &Activity::failed);
  connect(&jobs_, &JobTracker::failed, this, [this](const QString& message) {
    if (!comparison_) {
      clear("Nothing was compared; the reason is below.");
    }
    emit failed(message);
  });
}

void ComparePage::cancel() {
  jobs_.cancel();
  if (!comparison_) {
    clear("Cancelled. Compare starts again.");
  }
}

bool ComparePage::takeDropped(const std::vector<Path>& paths) {
  panel_->takePaths(paths);
  return true;
}

// The old comparison is cleared first, because a verdict for other settings would mislead.
void ComparePage::compare() {
  const CompareRequest request = panel_->request();
  emit failed("");
  if (request.reference.empty() || request.other.empty()) {
    jobs_.cancel();
    clear(request.reference.empty() ? "" : "Now drop the other run.");
    return;
  }
  clear("Comparing…");
  noteStart();
  jobs_.start([=, this, fixedPath = panel_->fixedPath()](const Job& job,
                                                         const JobTracker::Deliver& deliver) {
    const double share = fixedPath.empty() ? 1 : 0.5;
    const auto comparison =
        std::make_shared<const Comparison>(compareDumps(request, job.part(0, share)));
    deliver([=, this] { show(comparison, nullptr); });
    if (!fixedPath.empty()) {
      CompareRequest again = request;
      again.other = fixedPath;
      const auto fixed =
          std::make_shared<const Comparison>(compareDumps(again, job.part(share, 1)));
      deliver([=, this] { show(comparison, fixed); });
    }
    deliver([this] { keepSections(); });
  });
}

void ComparePage::show(Shared comparison, Shared fixed) {
  comparison_ = std::move(comparison);
  fixed_ = std::move(fixed);
  sections_ = {[own = comparison_, after = fixed_](const Job& job) {
    return comparisonSection(*own, after.get(), job);
  }};
  view_->setComparison(comparison_, fixed_);
  const std::vector<Finding> findings = findingsOf(*comparison_, fixed_.get());
  answer(findings.front().heading + ": " + findings.front().text);
  findings_->setFindings(findings);
  choose(comparison_->mostRelevantTensor());
}

void ComparePage::clear(const std::string& placeholder) {
  detailLane_.cancel();
  comparison_ = fixed_ = nullptr;
  sections_.clear();
  answer("");
  view_->setComparison(nullptr, nullptr, placeholder);
  findings_->setFindings({});
}

void ComparePage::choose(std::size_t tensor) {
  detailLane_.start([=, this, comparison = comparison_, fixed = fixed_](
                        const Job& job, const JobTracker::Deliver& deliver) {
    const auto details =
        std::make_shared<const PairDetails>(pairDetailsOf(*comparison, fixed.get(), tensor, job));
    deliver([=, this] { view_->setDetails(tensor, details); });
  });
}

std::vector<Path> ComparePage::inputs() const {
  std::vector<Path> paths;
  for (const Shared& comparison : {comparison_, fixed_}) {
    if (comparison) {
      paths.insert(paths.end(), {comparison->request.reference, comparison->request.other});
    }
  }
  return paths;
}

}  // namespace taper
