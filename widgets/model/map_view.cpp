#include "widgets/model/map_view.h"

#include <QAbstractItemView>
#include <QSlider>
#include <QSplitter>
#include <ranges>

#include "widgets/charts/chart_export.h"
#include "widgets/charts/chart_view.h"
#include "widgets/controls/headline.h"
#include "widgets/controls/small_widgets.h"
#include "widgets/controls/table_view.h"
#include "widgets/style/metrics.h"

namespace taper {
namespace {

constexpr int kSliderStepsPerBit = 100;

QSplitter* splitterOf(Qt::Orientation orientation, QWidget* first, QWidget* second,
                      const QList<int>& sizes) {
  auto* splitter = new QSplitter(orientation);
  splitter->addWidget(first);
  splitter->addWidget(second);
  splitter->setSizes(sizes);
  splitter->setChildrenCollapsible(false);
  return splitter;
}

}  // namespace

MapView::MapView(QWidget* choices)
    : grid_(makeChart("Harm map", "map")),
      frontier_(makeChart("Frontier", "frontier")),
      staircase_(makeChart("Layer staircase", "staircase")),
      diagnosis_(new Headline("Layer diagnosis", font(), 3)),
      cures_(new TableView("Cures", TableView::Kind::List)),
      figure_(narrowCombo("Map figure")),
      brush_(narrowCombo("Brush")),
      reset_(pushButton("Reset", "Take off all paint, and go back to the recipe as it is")),
      steps_(pushButton("Try steps",
                        "Also score GPTQ, smoothing, centring, rotation and outliers, for every "
                        "ticked recipe. This needs your own data, and takes minutes.")),
      bits_(new QSlider(Qt::Horizontal)),
      readout_(caption("Mixture")) {
  QSplitter* left = splitterOf(Qt::Vertical, grid_, column({diagnosis_, cures_}), {3000, 1900});
  QSplitter* right = splitterOf(Qt::Vertical, frontier_, staircase_, {2000, 2000});
  column({makeTools(choices), splitterOf(Qt::Horizontal, left, right, {3000, 2100}), makeFooter()},
         this);

  cures_->setToolTip("A double click, or Enter, paints the cure on this matrix");
  connect(grid_, &ChartView::tensorClicked, this, &MapView::clickCell);
  connect(grid_, &ChartView::cellEntered, this, [this](std::size_t cell) {
    cell_ = cell;
    showMixture();
  });
  connect(cures_, &TableView::tensorActivated, this, [this](std::size_t candidate) {
    paint(*cell_, map_->scores().candidates.at(candidate).recipe.name);
  });
  clear("");
}

ChartView* MapView::makeChart(const QString& name, const QString& fileName) {
  auto* view = new ChartView(name);
  connect(view, &ChartView::exportRequested, this,
          [=, this] { emit chartExportRequested(view->chart(), fileName); });
  connect(view, &ChartView::copyRequested, this, [view] { copyChart(view->chart()); });
  return view;
}

QWidget* MapView::makeTools(QWidget* choices) {
  for (const char* label : kMapFigureLabels) {
    figure_->addItem(label);
  }
  figure_->setToolTip("The figure that colours the map");
  brush_->setToolTip("What a click or a drag on the map gives a matrix");
  reset_->setObjectName("Reset mixture");
  connect(figure_, &QComboBox::activated, this, &MapView::showMixture);
  connect(brush_, &QComboBox::currentIndexChanged, this,
          [this](int index) { grid_->setPaintable(index > 0); });
  connect(steps_, &QPushButton::clicked, this, &MapView::stepsRequested);

  QWidget* tools =
      row({choices, new QLabel("Colour"), figure_, new QLabel("Brush"), brush_, steps_});
  tools->layout()->setContentsMargins(kSpace, 0, kSpace, kTight);
  return tools;
}

QWidget* MapView::makeFooter() {
  bits_->setObjectName("Bits");
  bits_->setAccessibleName("Bits per weight");
  bits_->setToolTip("The size to fit. Each layer then gets what does the most good.");
  bits_->setSingleStep(kSliderStepsPerBit / 20);
  bits_->setPageStep(kSliderStepsPerBit / 2);
  connect(bits_, &QSlider::valueChanged, this, [this](int step) {
    request_.bits = static_cast<double>(step) / kSliderStepsPerBit;
    remix();
  });
  connect(reset_, &QPushButton::clicked, this, [this] {
    request_ = {request_.family};
    remix();
  });
  makeBold(readout_);
  readout_->setSizePolicy(QSizePolicy::Fixed, QSizePolicy::Fixed);
  readout_->setFixedWidth(
      readout_->fontMetrics().horizontalAdvance("16.00 bits · 000.0 MB · KL 0.000000 ± 0.00000"));

  QPushButton* measure =
      pushButton("Measure", "Run this mixture, beside each ticked recipe at the same size");
  QPushButton* write = pushButton("Export…", "Write the model as it is mixed here");
  QPushButton* report = pushButton("Report…", "Write the recommendation and all runs, to send on");
  write->setObjectName("Export mixture");
  connect(measure, &QPushButton::clicked, this, &MapView::measureRequested);
  connect(write, &QPushButton::clicked, this, &MapView::modelExportRequested);
  connect(report, &QPushButton::clicked, this, &MapView::reportRequested);

  footer_ = row({bits_, readout_, reset_, measure, write, report});
  static_cast<QBoxLayout*>(footer_->layout())->insertWidget(0, new QLabel("Bits"));
  footer_->layout()->setContentsMargins(kSpace, kTight, kSpace, kTight);
  return footer_;
}

void MapView::setMap(std::shared_ptr<const HarmMap> map, const std::string& family) {
  map_ = std::move(map);
  measuredMixtures_.clear();
  setFamily(family);
}

void MapView::clear(const std::string& reason) {
  map_ = nullptr;
  request_ = {request_.family};
  otherPaint_.clear();
  cell_.reset();
  measured_.clear();
  offerBrushes();
  grid_->setZoom(std::nullopt);
  grid_->setChart([reason] { return Chart{.message = reason}; });
  frontier_->setChart([] { return Chart{.message = " "}; });
  setStaircase({.message = " "});
  cures_->setTable([] { return Table(); });
  diagnosis_->clear();
  readout_->clear();
}

void MapView::setFamily(const std::string& name) {
  otherPaint_[request_.family] = request_.painted;
  request_.family = name;
  request_.painted = otherPaint_[name];
  if (map_) {
    offerBrushes();
    remix();
  }
}

void MapView::addMeasurement(const std::vector<Mixture>& mixtures, const ModelResults& results) {
  measuredMixtures_.emplace_back(mixtures, measured_.size());
  for (const RecipeScore& score : std::span(results.scores).subspan(1)) {
    measured_.push_back(
        {.recipe = {.name = score.recipe.name}, .quality = score.quality, .size = score.size});
  }
  showMixture();
}

void MapView::setStaircase(const Chart& chart) {
  staircase_->setChart([chart] { return chart; });
}

void MapView::setStepsOffered(bool offered) {
  steps_->setEnabled(offered);
}

std::vector<RecipeScore> MapView::measurement() const {
  for (const auto& [mixtures, first] : std::views::reverse(measuredMixtures_)) {
    if (const auto own = std::ranges::find(mixtures, mixture()); own != mixtures.end()) {
      const auto all = std::span(measured_).subspan(first, mixtures.size());
      std::vector scores(all.begin(), all.end());
      std::swap(scores.front(), scores[own - mixtures.begin()]);
      return scores;
    }
  }
  return {};
}

std::string MapView::headline() const {
  return mapHeadline(*map_, mixture(), measurement());
}

void MapView::exportCurrentChart() {
  const std::array views{frontier_, staircase_};
  const auto* focused = std::ranges::find_if(views, &QWidget::hasFocus);
  emit(focused != views.end() ? *focused : grid_)->exportRequested();
}

void MapView::offerBrushes() {
  const QString before = brush_->currentText();
  brush_->clear();
  brush_->addItem("None");
  brush_->addItem("Eraser");
  for (QWidget* control : std::initializer_list<QWidget*>{figure_, brush_, footer_}) {
    control->setEnabled(map_ != nullptr);
  }
  if (!map_) {
    return;
  }
  const std::size_t family = map_->familyNamed(request_.family).value_or(0);
  for (std::size_t index = 0; index < map_->scores().candidates.size(); ++index) {
    if (const std::string& name = map_->scores().candidates[index].recipe.name;
        map_->isOffered(index, family)) {
      brush_->addItem(qtText(name), QByteArray::fromStdString(name));
    }
  }
  brush_->setCurrentIndex(std::max(0, brush_->findText(before)));
  brush_->view()->setMinimumWidth(brush_->view()->sizeHintForColumn(0) + 2 * kLoose);

  const auto& points = map_->frontierOf(family).points;
  const QSignalBlocker quiet(bits_);
  bits_->setRange(static_cast<int>(std::floor(points.front().first * kSliderStepsPerBit)),
                  static_cast<int>(std::ceil(points.back().first * kSliderStepsPerBit)));
}

void MapView::clickCell(std::size_t cell) {
  cell_ = cell;
  if (brush_->currentIndex() > 0) {
    paint(cell, brush_->currentData().toByteArray().toStdString());
  } else {
    showMixture();
  }
}

void MapView::paint(std::size_t cell, const std::string& candidate) {
  for (const HarmMap::Part& part : map_->partsOf(cell)) {
    if (part.group && candidate.empty()) {
      request_.painted.erase(*part.group);
    } else if (part.group) {
      request_.painted[*part.group] = candidate;
    }
  }
  remix();
}

void MapView::remix() {
  mixed_ = map_->mix(request_);
  if (!cell_ || *cell_ >= map_->grid().size() || map_->partsOf(*cell_).empty()) {
    cell_ = map_->worstCell(mixture());
  }
  if (!request_.bits) {
    const QSignalBlocker quiet(bits_);
    bits_->setValue(static_cast<int>(std::lround(map_->bitsOf(mixture()) * kSliderStepsPerBit)));
  }
  showMixture();
}

void MapView::showMixture() {
  const auto figure = static_cast<MapFigure>(figure_->currentIndex());
  grid_->setChart([=, this] { return harmMapChart(*map_, mixture(), figure, cell_); });
  frontier_->setChart([this] { return mapFrontierChart(*map_, mixed_, measured_); });
  cures_->setTable([this] { return curesTable(*map_, mixture(), *cell_); });
  diagnosis_->setText(qtText(cellDiagnosis(*map_, mixture(), *cell_)));
  readout_->setText(qtText(mixtureText(*map_, mixture(), measurement())));
  reset_->setEnabled(request_.bits || !request_.painted.empty());
  emit changed();
}

}  // namespace taper
