#include "widgets/tensors/tensors_view.h"

#include <QApplication>
#include <QCheckBox>
#include <QMenu>
#include <QSplitter>
#include <algorithm>

#include "engine/analysis/analysis_tables.h"
#include "engine/analysis/layer_grid.h"
#include "engine/analysis/model_charts.h"
#include "engine/analysis/precision_charts.h"
#include "engine/analysis/replay.h"
#include "engine/analysis/tensor_charts.h"
#include "widgets/charts/chart_export.h"
#include "widgets/charts/chart_view.h"
#include "widgets/controls/small_widgets.h"
#include "widgets/controls/table_view.h"
#include "widgets/style/qt_text.h"
#include "widgets/tensors/heat_map_panel.h"

namespace taper {
namespace {

/// Laying out more tensors would stall the window.
constexpr std::size_t kMostMapped = 5000;

std::string captionOf(const TensorDetail& detail) {
  const Analysis& analysis = detail.variants.front().analysis;
  return shapeText(detail.shape) + " " + detail.typeName + " · " + kindName(detail.kind) +
         " · amax " + numberText(analysis.amax) + " · summed over axis " +
         analysis.quantization.axes.text();
}

}  // namespace

TensorsView::TensorsView(QWidget* parent)
    : QTabWidget(parent),
      modelCharts_(new QTabWidget),
      tensorCharts_(new QTabWidget),
      summary_(new TableView("Whole-model figures", TableView::Kind::Summary)),
      ranking_(new TableView("Ranking", TableView::Kind::List)),
      figures_(new TableView("Tensor figures", TableView::Kind::Summary)),
      modelCaption_(caption("Model caption")),
      tensorCaption_(caption("Tensor caption")),
      heatMap_(new HeatMapPanel),
      mapFigure_(narrowCombo("Tensor map figure")) {
  setDocumentMode(true);

  addTab(modelTab(), "Whole model");
  addTab(tensorTab(), "Tensor");

  QToolButton* button = exportButton();
  setCornerWidget(button);
  connect(button, &QToolButton::clicked, this, [this, button] { offerExports(*button); });
  connect(ranking_, &TableView::tensorActivated, this, &TensorsView::tensorChosen);
  connect(qApp, &QApplication::focusChanged, this, [this](QWidget*, QWidget* now) {
    if (now == viewOf(ChartKind::Precision) || tensorCharts_->isAncestorOf(now)) {
      lowerChartUsedLast_ = now != viewOf(ChartKind::Precision);
    }
  });
  connect(tensorCharts_, &QTabWidget::tabBarClicked, this, [this] { lowerChartUsedLast_ = true; });
}

QWidget* TensorsView::modelTab() {
  modelCharts_->setObjectName("Model charts");
  modelCharts_->setDocumentMode(true);
  modelCharts_->addTab(mapTab(), "Map");
  modelCharts_->addTab(addView(ChartKind::Worst, "Worst tensors"), "Worst tensors");
  modelCharts_->addTab(addView(ChartKind::Ranking, "Every tensor"), "Every tensor");
  modelCharts_->addTab(addView(ChartKind::ModelScales, "Model scales"), "Scale factors");
  modelCharts_->addTab(ranking_, "Table");
  auto* all = new QCheckBox("All tensors");
  all->setObjectName("All tensors");
  all->setToolTip(
      tooltip("Count and export embeddings, the head, norms and biases too, as well as the "
              "operands of products"));
  all->setSizePolicy(QSizePolicy::Fixed, QSizePolicy::Fixed);
  connect(all, &QCheckBox::toggled, this, &TensorsView::allTensorsToggled);
  return column({row({modelCaption_, all}), summary_, modelCharts_});
}

QWidget* TensorsView::mapTab() {
  for (const char* label : kTensorFigureLabels) {
    mapFigure_->addItem(label);
  }
  connect(mapFigure_, &QComboBox::activated, this, &TensorsView::drawMap);
  return column({row({new QWidget, new QLabel("Colour"), mapFigure_}),
                 addView(ChartKind::Map, "Tensor map")});
}

TensorFigure TensorsView::mapFigure() const {
  return static_cast<TensorFigure>(mapFigure_->currentIndex());
}

void TensorsView::drawMap() {
  viewOf(ChartKind::Map)->setChart([model = model_, figure = mapFigure()] {
    if (model && model->ranking.size() > kMostMapped) {
      return Chart{.message =
                       "Filter the tensors down to " + countText(kMostMapped) + " for a map."};
    }
    return model ? tensorMapChart(*model, figure) : Chart();
  });
}

void TensorsView::chooseFirstChart(const Dataset& dataset) {
  std::vector<std::string> names;
  for (const Tensor& tensor : dataset.tensors) {
    if (tensor.isOperand && names.size() <= kMostMapped) {
      names.push_back(tensor.name);
    }
  }
  modelCharts_->setCurrentIndex(names.size() <= kMostMapped && LayerGrid(names).width() > 2 ? 0
                                                                                            : 1);
}

QWidget* TensorsView::tensorTab() {
  tensorCharts_->setObjectName("Tensor charts");
  tensorCharts_->setDocumentMode(true);
  tensorCharts_->addTab(addView(ChartKind::Sweep, "SQNR against scale"), "SQNR against scale");
  tensorCharts_->addTab(addView(ChartKind::Errors, "Error histogram"), "Error histogram");
  tensorCharts_->addTab(addView(ChartKind::Scales, "Tensor scales"), "Scale factors");
  tensorCharts_->addTab(heatMap_, "Heat map");
  tensorCharts_->addTab(addView(ChartKind::ReplayScales, "Replay"), "Replay");
  tensorCharts_->addTab(addView(ChartKind::ReplayErrors, "Replay errors"), "Replay errors");
  connect(tensorCharts_, &QTabWidget::currentChanged, this, [this] {
    const QWidget* shown = tensorCharts_->currentWidget();
    emit replayShown(shown == viewOf(ChartKind::ReplayScales) ||
                     shown == viewOf(ChartKind::ReplayErrors));
  });
  connectView(heatMap_->view(), ChartKind::ValueMap);
  views_.back() = heatMap_->view();

  auto* charts = new QSplitter(Qt::Vertical);
  charts->addWidget(addView(ChartKind::Precision, "Precision"));
  charts->addWidget(tensorCharts_);
  charts->setSizes({1000, 1000});
  connect(tensorCharts_, &QTabWidget::currentChanged, charts, [this, charts] {
    charts->setSizes({1000, tensorCharts_->currentWidget() == heatMap_ ? 2000 : 1000});
  });
  return column({tensorCaption_, figures_, charts});
}

void TensorsView::showHeatMap() {
  showTensor();
  tensorCharts_->setCurrentWidget(heatMap_);
}

ChartView* TensorsView::addView(ChartKind kind, const QString& name) {
  auto* view = new ChartView(name);
  connectView(view, kind);
  return view;
}

void TensorsView::connectView(ChartView* view, ChartKind kind) {
  views_.at(static_cast<std::size_t>(kind)) = view;
  connect(view, &ChartView::tensorClicked, this, &TensorsView::tensorChosen);
  connect(view, &ChartView::exportRequested, this,
          [=, this] { emit exportRequested(kindShownFor(kind)); });
  connect(view, &ChartView::copyRequested, this, [view] { copyChart(view->chart()); });
}

ChartView* TensorsView::viewOf(ChartKind kind) const {
  return views_.at(static_cast<std::size_t>(kind));
}

/// Returns the kind that a chart's view now shows, since the value and error maps share one view.
ChartKind TensorsView::kindShownFor(ChartKind kind) const {
  const ChartKind map = heatMap_->showsErrors() ? ChartKind::ErrorMap : ChartKind::ValueMap;
  return viewOf(kind) == heatMap_->view() ? map : kind;
}

std::vector<ChartKind> TensorsView::visibleCharts() const {
  std::vector<ChartKind> kinds;
  for (std::size_t index = 0; index < views_.size(); ++index) {
    if (const auto kind = static_cast<ChartKind>(index); viewOf(kind)->isVisible()) {
      kinds.push_back(kindShownFor(kind));
    }
  }
  kinds.erase(std::unique(kinds.begin(), kinds.end()), kinds.end());
  return kinds;
}

void TensorsView::offerExports(const QWidget& button) {
  const std::vector<ChartKind> kinds = visibleCharts();
  if (kinds.size() < 2) {
    emit exportRequested(currentChart());
    return;
  }
  QMenu menu;
  for (const ChartKind kind : kinds) {
    menu.addAction(qtText(viewOf(kind)->chart().title), this,
                   [=, this] { emit exportRequested(kind); });
  }
  menu.exec(button.mapToGlobal(button.rect().bottomLeft()));
}

ChartKind TensorsView::currentChart() const {
  const std::vector<ChartKind> kinds = visibleCharts();
  if (kinds.empty()) {
    return ChartKind::Ranking;  // The table is shown, and this chart has the same numbers.
  }
  return lowerChartUsedLast_ ? kinds.back() : kinds.front();
}

void TensorsView::setAnalysis(const std::shared_ptr<const ModelAnalysis>& model) {
  model_ = model;
  modelCaption_->setText(qtText(coverageText(*model)));
  summary_->setTable([model] { return summaryTable(*model); });
  ranking_->setTable([model] { return rankingTable(*model); });
  drawMap();
  viewOf(ChartKind::Worst)->setChart([model] { return worstTensorsChart(*model); });
  viewOf(ChartKind::Ranking)->setChart([model] { return rankingChart(*model); });
  viewOf(ChartKind::ModelScales)->setChart([model] { return modelScalesChart(*model); });
  drawScales();
}

void TensorsView::setDetail(const std::shared_ptr<const TensorDetail>& detail,
                            const std::string& placeholder) {
  detail_ = detail;
  heatMap_->setDetail(detail);
  const bool draggable = detail && detail->variants.front().analysis.quantization.hasMovableScale();
  viewOf(ChartKind::Precision)->setScaleDraggable(draggable);
  setTabText(
      1,
      detail
          ? fontMetrics().elidedText(qtText(detail->name), Qt::ElideMiddle, 300).replace('&', "&&")
          : "Tensor");
  tensorCaption_->setText(qtText(detail ? captionOf(*detail) : placeholder) +
                          (draggable ? " · drag the histogram to scale it" : ""));
  tensorCaption_->setToolTip(
      detail ? qtText("Measured on " + detail->variants.front().analysis.device).toHtmlEscaped()
             : "");
  figures_->setTable([detail] { return detail ? detailTable(*detail) : Table{}; });
  const auto draw = [&](ChartKind kind, Chart (*make)(const TensorDetail&)) {
    viewOf(kind)->setChart([=] { return detail ? make(*detail) : Chart{.message = placeholder}; });
  };
  draw(ChartKind::Precision, precisionChart);
  draw(ChartKind::Sweep, scaleSweepChart);
  draw(ChartKind::Errors, errorHistogramChart);
  drawScales();
}

void TensorsView::setReplay(const std::shared_ptr<const Replay>& replay) {
  viewOf(ChartKind::ReplayScales)->setChart([replay] { return replayScalesChart(*replay); });
  viewOf(ChartKind::ReplayErrors)->setChart([replay] { return replayErrorsChart(*replay); });
}

void TensorsView::drawScales() {
  viewOf(ChartKind::Scales)->setChart([model = model_, detail = detail_] {
    if (detail && !detail->hasOneScale()) {
      return tensorScalesChart(*detail);
    }
    return detail && model ? modelScalesChart(*model, detail->tensor) : Chart{};
  });
}

}  // namespace taper
