#pragma once

#include "app/gui/session/device_selector.h"
#include "app/gui/session/draft_keeper.h"
#include "app/gui/session/export_actions.h"
#include "engine/evaluation/model_results.h"
#include "engine/models/loaded_model.h"
#include "widgets/recipe/recipe_panel.h"
#include "widgets/recipe/recipe_set_panel.h"

namespace taper {

/// The state that a window's pages share. Pages talk to each other only through these signals.
class Session : public QObject {
  Q_OBJECT

public:
  explicit Session(QWidget& window);

  /// The pretrained model that the pages work on. Its folder is empty until one is chosen.
  const ModelSetup& model() const { return model_; }
  void setModel(const ModelSetup& setup);

  /// Takes dropped paths as the model and its data.
  void takeModelPaths(const std::vector<Path>& paths);

  /// Opens the model's tensors in the explorer, unless that has the user's own work open.
  void exploreModel();

  RecipeShelf shelf;

  // The window puts these three widgets in place, and then owns them.
  DeviceSelector* const devices = new DeviceSelector;
  RecipePanel* const recipePanel = new RecipePanel(shelf);  ///< Edits the explorer's recipe.
  RecipeSetPanel* const modelRecipes;

  Explorer explorer;
  StudyHistory history{explorer};
  RunKeeper runs{shelf};
  FileActions files;
  ExportActions exports{files, explorer, runs};
  DraftKeeper drafts{explorer, history, files, shelf};

signals:
  /// A page has started work that needs all the cores, so ongoing work should pause.
  void coresWanted(const QObject* by);
  /// A layer's recording is being opened. The explorer should show this tensor under this recipe.
  void recordingOpening(const std::string& tensor, const taper::Recipe& recipe);
  void fineTuningWanted(const taper::ModelSetup& setup);
  void modelChanged();
  /// A mixture has been measured, and its results have more to show than the map does.
  void modelMeasured(const taper::ModelSetup& setup,
                     const std::shared_ptr<const taper::ModelResults>& results);
  void reportWanted();

private:
  /// Takes the model, the data and the settings of the study's last run on a model.
  void takeUpLastModel();

  ModelSetup model_;
  Path explored_;  ///< The model whose tensors the explorer last had.
};

}  // namespace taper
