#include "widgets/runs/runs_view.h"

#include <QSplitter>

#include "engine/study/runs_table.h"
#include "widgets/charts/chart_export.h"
#include "widgets/charts/chart_view.h"
#include "widgets/controls/small_widgets.h"
#include "widgets/controls/table_view.h"
#include "widgets/style/metrics.h"

namespace taper {

RunsView::RunsView()
    : table_(new TableView("Runs", TableView::Kind::List)),
      pin_(pushButton("Pin as baseline",
                      "Show every figure's difference from this row's. On any page, holding B then "
                      "shows this run's chart.")),
      remove_(pushButton("Delete run", "Take the run, with all its rows, out of the study")),
      figures_(narrowCombo("Run chart")),
      chart_(new ChartView("Chart of the run")),
      details_(wrappedLabel("Run details")) {
  QPushButton* report = pushButton("Report…", "Write the recommendation and all runs, to send on");
  report->setObjectName("Report runs");
  QWidget* tools = row({figures_, pin_, remove_, report});
  tools->layout()->setContentsMargins(kSpace, kTight, kSpace, 0);
  auto* halves = new QSplitter(Qt::Vertical);
  halves->addWidget(table_);
  halves->addWidget(column({tools, chart_}));
  halves->setSizes({2000, 3000});
  column({halves}, this);
  details_->setMargin(kSpace);

  table_->activateCurrentRow();
  table_->setTextElideMode(Qt::ElideRight);
  connect(table_, &TableView::tensorActivated, this, [this](std::size_t row) {
    selected_ = outcomesIn(*log_).at(row);
    showSelected();
  });
  connect(figures_, &QComboBox::activated, this, &RunsView::showChart);
  connect(chart_, &ChartView::copyRequested, this, [this] { copyChart(chart_->chart()); });
  connect(pin_, &QPushButton::clicked, this,
          [this] { emit pinRequested(selected_ == log_->baseline ? std::nullopt : selected_); });
  connect(remove_, &QPushButton::clicked, this,
          [this] { emit removalRequested(std::string(selected_->run)); });
  connect(report, &QPushButton::clicked, this, &RunsView::reportRequested);
  setLog(std::make_shared<const RunLog>());
}

void RunsView::setLog(std::shared_ptr<const RunLog> log) {
  const bool hasNewRun = !log->runs.empty() && log_->find(log->runs.back().id) == nullptr;
  log_ = std::move(log);
  const std::vector<RunRow> rows = outcomesIn(*log_);
  if (hasNewRun || selectedRun() == nullptr) {
    selected_ = rows.empty() ? std::nullopt : std::optional(RunRow{rows.back().run});
  }
  table_->setTable([log = log_] { return log->runs.empty() ? Table() : runsTable(*log); });
  if (selected_) {
    table_->showTensor(std::ranges::find(rows, *selected_) - rows.begin());
  }
  showSelected();
}

const StudyRun* RunsView::selectedRun() const {
  return selected_ ? log_->find(selected_->run) : nullptr;
}

void RunsView::showSelected() {
  const StudyRun* run = selectedRun();
  const int before = figures_->currentIndex();
  figures_->clear();
  std::vector<std::string> texts;
  if (run != nullptr) {
    const ReportSection& section = run->section;
    for (const Figure& figure : section.figures) {
      figures_->addItem(qtText(figure.chart.title));
    }
    texts = {section.title + ": " + section.scope, freshnessText(*run)};
    texts.insert(texts.end(), section.findings.begin(), section.findings.end());
    texts.insert(texts.end(), {section.command, "It ended at " + run->time + "."});
    std::erase(texts, "");
  }
  figures_->setCurrentIndex(before < figures_->count() ? std::max(before, 0) : 0);
  figures_->setEnabled(figures_->count() > 0);
  details_->setText(paragraphs(texts));
  pin_->setText(run != nullptr && selected_ == log_->baseline ? "Unpin" : "Pin as baseline");
  pin_->setEnabled(run != nullptr);
  remove_->setEnabled(run != nullptr);
  showChart();
}

void RunsView::showChart() {
  chart_->setChart([this] {
    if (selectedRun() == nullptr) {
      return Chart{.message = "Measure a model, train or compare, or drop a study here."};
    }
    const std::vector<Figure>& figures = selectedRun()->section.figures;
    return figures.empty() ? Chart{.message = "This run has no chart."}
                           : figures.at(figures_->currentIndex()).chart;
  });
}

}  // namespace taper
