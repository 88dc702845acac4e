#include "app/gui/pages/tensors_page.h"

#include "engine/recipe/recipe_edit.h"
#include "engine/study/tensors_section.h"
#include "widgets/charts/chart_view.h"
#include "widgets/style/qt_text.h"
#include "widgets/tensors/heat_map_panel.h"
#include "widgets/tensors/tensor_tree.h"
#include "widgets/tensors/tensors_view.h"

namespace taper {

TensorsPage::TensorsPage(Session& session)
    : Page(session),
      tree_(new TensorTree),
      view_(new TensorsView),
      editor_(session.explorer, session.history, *session.recipePanel,
              *view_->viewOf(ChartKind::Precision)) {
  layout_ = {.name = "Tensors",
             .question = "Which tensors does a format hurt, and what scale suits them?",
             .controls = tree_,
             .results = view_,
             .side = session.recipePanel,
             .usesExplorer = true,
             .isLive = true,
             .controlsScroll = false};
  using Group = PageCommand::Group;
  commands_ = {
      {Group::Edit, "&Filter tensors", QKeySequence::Find, true, [this] { tree_->focusFilter(); }},
      {Group::Views, "&Whole model", {"Alt+1"}, true, [this] { view_->showModel(); }},
      {Group::Views, "&One tensor", {"Alt+2"}, true, [this] { view_->showTensor(); }}};
  connectExplorer();
  connect(&editor_, &RecipeEditor::warning, this, &Page::failed);
  connect(&explorer(), &Explorer::failed, this, &Page::failed);
  connect(&files(), &FileActions::opened, this, &TensorsPage::showOpened);
  connect(&session, &Session::recordingOpening, this,
          [this](const std::string& tensor, const Recipe& recipe) {
            recordedInput_ = tensor;
            recordedUnder_ = recipe;
          });
}

void TensorsPage::connectExplorer() {
  const auto showTensor = [this](std::size_t tensor) {
    explorer().select(tensor);
    view_->showTensor();
  };
  connect(tree_, &TensorTree::tensorSelected, this, showTensor);
  connect(view_, &TensorsView::tensorChosen, this, showTensor);
  connect(view_, &TensorsView::allTensorsToggled, &explorer(), &Explorer::setCountsAll);
  connect(tree_, &TensorTree::filterEdited, &explorer(), &Explorer::setFilter);
  connect(view_, &TensorsView::exportRequested, this, &TensorsPage::exportChartOf);
  connect(view_->heatMap(), &HeatMapPanel::mapWanted, &explorer(), &Explorer::requestHeatMap);
  connect(view_, &TensorsView::replayShown, &explorer(), &Explorer::setReplayWanted);
  connect(&explorer(), &Explorer::replayChanged, view_, &TensorsView::setReplay);
  explorer().setVisibleTensors([this] { return tree_->visibleTensors(); });

  connect(&explorer(), &Explorer::tensorsChanged, this,
          [this] { tree_->setDataset(explorer().document().workspace, explorer().filter()); });
  connect(&explorer(), &Explorer::choicesChanged, this,
          [this] { tree_->setSelected(explorer().selected()); });
  connect(&explorer(), &Explorer::modelChanged, tree_, &TensorTree::setAnalysis);
  connect(&explorer(), &Explorer::modelChanged, view_, &TensorsView::setAnalysis);
  connect(&explorer(), &Explorer::modelChanged, this,
          [this](const auto& model) { answer(tensorsHeadline(*model)); });
  connect(&explorer(), &Explorer::detailChanged, view_, &TensorsView::setDetail);
  connect(&explorer(), &Explorer::heatMapChanged, view_->heatMap(), &HeatMapPanel::setHeatMap);
}

void TensorsPage::showOpened() {
  if (!explorer().selected()) {
    view_->showModel();
  }
  const Workspace& workspace = *explorer().document().workspace;
  if (std::exchange(shownSources_, explorer().document().sources) != shownSources_) {
    view_->chooseFirstChart(workspace.dataset());
  }
  if (const auto input = workspace.find(std::exchange(recordedInput_, {}))) {
    session().history.change(
        {withoutUnusedOverrides(recordedUnder_, workspace.dataset()), explorer().study().rivals},
        "the layer's recipe");
    explorer().select(*input);
    view_->showHeatMap();
  }
}

void TensorsPage::exportChart() {
  exportChartOf(view_->currentChart());
}

void TensorsPage::exportChartOf(ChartKind kind) {
  const TensorDetail* detail = view_->detail();
  if (kind >= ChartKind::Precision && detail == nullptr) {
    emit failed("There is no chart to export yet. Select a tensor.");
    return;
  }
  ChartRequest request{kind, {}, detail != nullptr ? detail->tensor : 0, view_->mapFigure()};
  if (kind >= ChartKind::ValueMap) {
    request.slice = view_->heatMap()->slice();
  }
  const std::optional<ChartZoom> zoom = request.slice ? std::nullopt : view_->viewOf(kind)->zoom();
  const std::shared_ptr<Workspace> workspace = explorer().document().workspace;
  session().exports.exportChart(
      view_->viewOf(kind)->chart().title,
      qtText(std::string(kChartKindNames.at(static_cast<std::size_t>(kind)))),
      [=, model = explorer().request()](const Job& job) mutable {
        request.model = model();
        return zoomed(exactChart(*workspace, request, job), zoom);
      });
}

std::vector<Path> TensorsPage::inputs() const {
  return explorer().document().workspace ? inputsOf(explorer().document()) : std::vector<Path>();
}

std::vector<SectionMaker> TensorsPage::sections() const {
  // The sample opens by itself behind other pages, so it is reported only while this page is shown.
  if (!explorer().document().workspace ||
      (isSample(explorer().document().sources) && !isCurrent())) {
    return {};
  }
  std::vector<std::string> patterns;
  if (!explorer().filter().empty()) {
    patterns.push_back(patternOfFilter(explorer().filter()));
  }
  return {std::bind_front(tensorsSection, explorer().document(), patterns, explorer().countsAll())};
}

}  // namespace taper
