#pragma once

#include "app/gui/pages/page.h"
#include "app/gui/pages/recipe_editor.h"
#include "engine/analysis/chart_catalog.h"

namespace taper {

class TensorTree;
class TensorsView;

/// Shows what the explorer finds: the tree of tensors, their charts, and the study's recipe.
class TensorsPage : public Page {
public:
  explicit TensorsPage(Session& session);

  void shown() override { session().exploreModel(); }

  bool isBusy() const override { return explorer().isBusy(); }
  std::vector<Path> inputs() const override;
  std::vector<SectionMaker> sections() const override;
  void exportChart() override;

private:
  void connectExplorer();
  void showOpened();
  void exportChartOf(ChartKind kind);

  TensorTree* tree_;
  TensorsView* view_;
  RecipeEditor editor_;
  Sources shownSources_;
  std::string recordedInput_;  ///< The tensor to select once its recording is open.
  Recipe recordedUnder_;       ///< The recipe to show it under.
};

}  // namespace taper
