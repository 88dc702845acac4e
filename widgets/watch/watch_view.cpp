#include "widgets/watch/watch_view.h"

#include <QSlider>

#include "engine/analysis/precision_charts.h"
#include "engine/watch/timeline_charts.h"
#include "widgets/charts/chart_view.h"

namespace taper {

WatchView::WatchView()
    : ResultsView("Watch caption",
                  new ChartDeck("timeline", kTimelineChartNames, "Amax charts", "Step charts")),
      slider_(new QSlider(Qt::Horizontal)),
      stepLabel_(new QLabel),
      explore_(pushButton("Open this step", "With all its tensors, on the Tensors page")),
      figures_(new TableView("Step figures", TableView::Kind::List)) {
  using enum ChartDeck::Half;
  deck_->addChart(Upper, TimelineChartKind::Amax, "Amax over time");
  deck_->addChart(Upper, TimelineChartKind::Scale, "Scale over time");
  deck_->addChart(Lower, TimelineChartKind::Error, "Error over time");
  deck_->addChart(Lower, TimelineChartKind::Precision, "Values at this step");
  deck_->addTab(Lower, figures_, "Table of dumps");
  slider_->setObjectName("Step");
  slider_->setAccessibleName("Step");
  slider_->setToolTip("The steps that have a dump. At its end, it follows the newest.");
  stepLabel_->setObjectName("Shown step");
  stepLabel_->setMinimumWidth(fontMetrics().horizontalAdvance("Step 000,000, the newest"));

  connect(slider_, &QSlider::valueChanged, this, [this] {
    showStep();
    emit stepChanged();
  });
  connect(explore_, &QPushButton::clicked, this, &WatchView::exploreRequested);
  QWidget* controls = row({slider_, stepLabel_, explore_});
  controls->layout()->setContentsMargins(8, 0, 0, 0);
  column({row({caption_, deck_->makeExportButton()}), controls, deck_}, this);
  setOverview({});
  setTimeline(nullptr);
}

void WatchView::setOverview(const WatchOverview& overview) {
  std::string text;
  if (!overview.title.empty()) {
    text = "Watching " + overview.title + ": " + countText(overview.steps.size(), "dumped step") +
           ", " + countText(overview.tensors.size(), "tensor");
    text += overview.pendingFiles > 0 ? "; waiting for " + countText(overview.pendingFiles, "file")
                                      : "";
  }
  caption_->setText(qtText(text));

  const std::optional<std::size_t> before = step();
  const bool follows = !before || slider_->value() == slider_->maximum();
  steps_ = overview.steps;
  {
    const QSignalBlocker quiet(slider_);
    slider_->setRange(0, std::max(static_cast<int>(steps_.size()) - 1, 0));
    slider_->setValue(
        follows ? slider_->maximum()
                : static_cast<int>(std::ranges::lower_bound(steps_, *before) - steps_.begin()));
  }
  slider_->setEnabled(steps_.size() > 1);
  explore_->setEnabled(!steps_.empty());
  showStep();
  if (step() != before) {
    emit stepChanged();
  }
}

void WatchView::setTimeline(std::shared_ptr<const Timeline> timeline, std::string placeholder) {
  timeline_ = std::move(timeline);
  placeholder_ = std::move(placeholder);
  figures_->setTable([shown = timeline_] { return shown ? timelineTable(*shown) : Table(); });
  showStep();
  if (!timeline_) {
    setDetail(nullptr);
  }
}

void WatchView::setDetail(const std::shared_ptr<const TensorDetail>& detail) {
  deck_->view(TimelineChartKind::Precision).setChart([detail] {
    return detail ? precisionChart(*detail)
                  : Chart{.message = "There is no dump of a tensor at this step."};
  });
}

std::optional<std::size_t> WatchView::step() const {
  return steps_.empty() ? std::nullopt : std::optional(steps_.at(slider_->value()));
}

void WatchView::showStep() {
  const char* remark = slider_->value() == slider_->maximum() ? ", the newest" : "";
  stepLabel_->setText(step() ? qtText("Step " + countText(*step()) + remark) : "No dump yet");
  using enum TimelineChartKind;
  for (const TimelineChartKind kind : {Amax, Scale, Error}) {
    deck_->view(kind).setChart(
        [kind, shown = timeline_, marked = step(), placeholder = placeholder_] {
          if (shown) {
            return timelineChart(*shown, kind, marked);
          }
          return Chart{
              .message =
                  placeholder.empty()
                      ? "To follow a job, drop the folder that it records to, or try the example."
                      : placeholder};
        });
  }
}

}  // namespace taper
