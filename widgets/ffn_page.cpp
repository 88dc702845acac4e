#include "widgets/ffn_page.h"

#include <QApplication>
#include <QClipboard>
#include <QMenu>
#include <QSplitter>
#include <QTabWidget>
#include <algorithm>

#include "engine/ffn/ffn_tables.h"
#include "widgets/charts/chart_export.h"
#include "widgets/charts/chart_view.h"
#include "widgets/page_parts.h"
#include "widgets/qt_text.h"
#include "widgets/table_view.h"

namespace taper {

FfnPage::FfnPage(QWidget* parent)
    : QWidget(parent),
      caption_(caption("FFN caption")),
      outdated_(caption("FFN outdated")),
      tokens_(new QComboBox),
      figures_(new TableView("FFN figures", TableView::Kind::Summary)),
      gains_(new TableView("FFN gains", TableView::Kind::List)),
      all_(new TableView("All FFN figures", TableView::Kind::List)),
      plans_(new TableView("FFN plans", TableView::Kind::List)),
      upper_(new QTabWidget),
      lower_(new QTabWidget) {
  upper_->setObjectName("Speed charts");
  addChart(*upper_, FfnChartKind::Speedup, "Speedup");
  addChart(*upper_, FfnChartKind::Time, "Time");
  addChart(*upper_, FfnChartKind::Gains, "Precision and fusion");
  addChart(*upper_, FfnChartKind::Roofline, "Roofline");
  lower_->setObjectName("Cost charts");
  addChart(*lower_, FfnChartKind::Errors, "Errors");
  addChart(*lower_, FfnChartKind::Memory, "Memory");
  addChart(*lower_, FfnChartKind::Scratch, "Scratch");
  lower_->addTab(gains_, "Gains");
  lower_->addTab(plans_, "Ran as");
  lower_->addTab(all_, "All figures");

  auto* charts = new QSplitter(Qt::Vertical);
  for (QTabWidget* tabs : {upper_, lower_}) {
    tabs->setDocumentMode(true);
    charts->addWidget(tabs);
    connect(tabs, &QTabWidget::tabBarClicked, this, [=, this] { lowerUsedLast_ = tabs == lower_; });
    connect(qApp, &QApplication::focusChanged, this, [=, this](QWidget*, QWidget* now) {
      lowerUsedLast_ = tabs->isAncestorOf(now) ? tabs == lower_ : lowerUsedLast_;
    });
  }
  charts->setSizes({1100, 1000});
  outdated_->setText("The settings have changed since these figures. Run again to measure them.");
  outdated_->setStyleSheet("font-weight: bold");
  outdated_->hide();

  auto* layout = new QVBoxLayout(this);
  layout->setContentsMargins({});
  layout->addWidget(column({header(), outdated_, figures_, charts}));
  setSweep(nullptr);
}

QWidget* FfnPage::header() {
  tokens_->setObjectName("Shown tokens");
  tokens_->setAccessibleName("Shown tokens");
  tokens_->setToolTip("The token count of the table, the errors and the memory");
  tokens_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
  connect(tokens_, &QComboBox::activated, this, [this] {
    chosenTokens_ = tokens_->currentText();
    showFigures();
  });
  QToolButton* button = exportButton();
  connect(button, &QToolButton::clicked, this, [this, button] { offerExports(*button); });

  auto* row = new QWidget;
  row->setSizePolicy(QSizePolicy::Preferred, QSizePolicy::Fixed);
  auto* layout = new QHBoxLayout(row);
  layout->setContentsMargins({});
  layout->addWidget(caption_, 1);
  layout->addWidget(tokens_);
  layout->addWidget(button);
  return row;
}

void FfnPage::addChart(QTabWidget& tabs, FfnChartKind kind, const QString& name) {
  auto* view = new ChartView(name);
  views_.at(static_cast<std::size_t>(kind)) = view;
  tabs.addTab(view, name);
  connect(view, &ChartView::exportRequested, this, [this, view] { exportChart(view); });
  connect(view, &ChartView::copyRequested, this,
          [view] { QApplication::clipboard()->setImage(chartImage(view->chart())); });
}

void FfnPage::exportChart(ChartView* view) {
  const std::string name(kFfnChartNames.at(std::ranges::find(views_, view) - views_.begin()));
  emit exportRequested(view->chart(), qtText("ffn-" + name));
}

void FfnPage::exportCurrentChart() {
  auto* lower = qobject_cast<ChartView*>(lower_->currentWidget());
  exportChart(lowerUsedLast_ && lower != nullptr
                  ? lower
                  : qobject_cast<ChartView*>(upper_->currentWidget()));
}

void FfnPage::offerExports(const QWidget& button) {
  if (!sweep_) {
    exportCurrentChart();
    return;
  }
  QMenu menu;
  for (ChartView* view : views_) {
    menu.addAction(qtText(view->chart().title), this, [this, view] { exportChart(view); });
  }
  menu.exec(button.mapToGlobal(button.rect().bottomLeft()));
}

void FfnPage::setSweep(std::shared_ptr<const FfnSweep> sweep, const std::string& placeholder) {
  sweep_ = std::move(sweep);
  placeholder_ = placeholder.empty() ? "Choose a block on the left, and press Run." : placeholder;
  tokens_->clear();
  for (const std::size_t count : sweep_ ? sweep_->tokenCounts() : std::vector<std::size_t>()) {
    tokens_->addItem(qtText(countText(count, "token")), static_cast<qulonglong>(count));
  }
  const int chosen = tokens_->findText(chosenTokens_);
  tokens_->setCurrentIndex(chosen >= 0 ? chosen : tokens_->count() - 1);
  tokens_->setVisible(sweep_ != nullptr);
  caption_->setText(sweep_ ? qtText(sweepTitle(*sweep_)) : "");
  figures_->setVisible(sweep_ != nullptr);
  showFigures();
}

void FfnPage::setOutdated(bool outdated) {
  outdated_->setVisible(outdated && sweep_);
}

void FfnPage::showFigures() {
  const std::size_t tokens = tokens_->currentData().toULongLong();
  const auto fill = [this](TableView* view, const std::function<Table(const FfnSweep&)>& make) {
    view->setTable([sweep = sweep_, make] { return sweep ? make(*sweep) : Table{}; });
  };
  fill(figures_, [tokens](const FfnSweep& sweep) { return variantsTable(sweep, tokens); });
  fill(all_, [](const FfnSweep& sweep) { return variantsTable(sweep, std::nullopt); });
  fill(gains_, gainsTable);
  fill(plans_, plansTable);
  for (std::size_t kind = 0; kind < views_.size(); ++kind) {
    views_[kind]->setChart([=, sweep = sweep_, placeholder = placeholder_] {
      return sweep ? ffnChart(*sweep, static_cast<FfnChartKind>(kind), tokens)
                   : Chart{.message = placeholder};
    });
  }
}

}  // namespace taper
