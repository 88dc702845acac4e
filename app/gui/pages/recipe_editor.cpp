#include "app/gui/pages/recipe_editor.h"

#include <algorithm>

#include "engine/analysis/best_scales.h"
#include "engine/recipe/presets.h"
#include "kernels/base/input_error.h"
#include "widgets/charts/chart_view.h"
#include "widgets/recipe/recipe_panel.h"
#include "widgets/style/qt_text.h"

namespace taper {

RecipeEditor::RecipeEditor(Explorer& explorer, StudyHistory& history, RecipePanel& panel,
                           ChartView& picture)
    : explorer_(&explorer), history_(&history), panel_(&panel) {
  connect(explorer_, &Explorer::choicesChanged, this, [this] {
    panel_->setStudy(explorer_->study(), explorer_->document().workspace, explorer_->selected(),
                     explorer_->filter());
  });
  connect(explorer_, &Explorer::detailChanged, this,
          [this](const auto& detail) { detail_ = detail; });
  connect(explorer_, &Explorer::tensorsChanged, this, [this] { origin_.reset(); });

  connect(panel_, &RecipePanel::settingEdited, this, &RecipeEditor::editSetting);
  connect(panel_, &RecipePanel::rivalToggled, this, &RecipeEditor::toggleRival);
  connect(panel_, &RecipePanel::bestScaleRequested, this, &RecipeEditor::findBestScale);
  connect(panel_, &RecipePanel::recipeChosen, this,
          [this](const Recipe& recipe) { history_->change(studyWith(recipe), "recipe"); });
  connect(panel_, &RecipePanel::scopeCleared, this,
          [this] { history_->change(studyWith(cleared(recipe(), panel_->scope())), "reset"); });
  connect(panel_, &RecipePanel::roleChosen, this, [this](Role role) {
    const auto pattern = std::get<std::string>(panel_->scope());
    history_->change(studyWith(withRole(recipe(), pattern, role)), "role");
  });
  connect(panel_, &RecipePanel::targetDragStarted, this, [this] { history_->beginGesture(); });
  connect(panel_, &RecipePanel::targetDragged, this, [this](float target) {
    const Recipe next = edited(recipe(), panel_->scope(), {.target = target}, dataset());
    history_->changeInGesture(studyWith(next), "target");
  });
  connect(&picture, &ChartView::scaleDragStarted, this, &RecipeEditor::beginScaleDrag);
  connect(&picture, &ChartView::scaleDragged, this, &RecipeEditor::dragScale);
}

void RecipeEditor::editSetting(const std::string& name, const std::string& text) {
  try {
    const Recipe next =
        withSetting(recipe(), panel_->scope(), settingFields().named(name), text, dataset());
    const auto byHand = [](const Override& entry) {
      return entry.settings.scale || entry.settings.target;
    };
    const bool drops = !text.empty() && std::ranges::count_if(next.overrides, byHand) <
                                            std::ranges::count_if(recipe().overrides, byHand);
    history_->change(studyWith(next), qtText(name));
    emit warning(drops ? "Scales that you tuned do not fit the new " + qtText(name) +
                             ", so they are gone. Undo brings them back."
                       : "");
  } catch (const InputError& error) {
    emit warning(qtText(error.what()));
  }
}

void RecipeEditor::toggleRival(const Format* format, bool shown) {
  Study study = explorer_->study();
  std::erase_if(study.rivals, [format](const Settings& rival) { return rival.format == format; });
  if (shown) {
    study.rivals.push_back({.format = format});
  }
  history_->change(study, "formats beside the recipe");
}

void RecipeEditor::findBestScale(bool forAll) {
  if (!forAll && !explorer_->selected()) {
    return;
  }
  emit warning("");
  explorer_->startTuning([=, this, workspace = explorer_->document().workspace, before = recipe(),
                          request = explorer_->request(), selected = explorer_->selected()](
                             const Job& job, const JobTracker::Deliver& deliver) {
    const std::vector<std::size_t> tensors =
        forAll ? tensorsToTune(workspace->dataset(), request()) : std::vector{*selected};
    deliver([=, this, best = withBestScales(before, *workspace, tensors, job)] {
      history_->change(studyWith(best), "best scale");
      if (!forAll) {
        panel_->showSelectedTensor();
      }
    });
  });
}

void RecipeEditor::beginScaleDrag() {
  origin_.reset();
  if (detail_ && detail_->tensor == explorer_->selected()) {
    // Key presses can outrun the chart, so a manually set scale is read from the recipe instead.
    const std::optional<float> byHand =
        recipe().quantizationFor(dataset().tensors[detail_->tensor]).scale;
    origin_ = {recipe(), detail_->tensor,
               byHand ? byHand : detail_->variants.front().analysis.scale};
    history_->beginGesture();
    panel_->showSelectedTensor();
  }
}

void RecipeEditor::dragScale(double factor) {
  if (origin_) {
    const Tensor& tensor = dataset().tensors[origin_->tensor];
    const Recipe next = withScaleMoved(origin_->recipe, tensor, origin_->scale, factor, dataset());
    history_->changeInGesture(studyWith(next), "scale");
  }
}

}  // namespace taper
