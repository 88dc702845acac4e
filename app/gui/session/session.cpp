#include "app/gui/session/session.h"

#include <ranges>

#include "engine/recipe/recipe_form.h"
#include "widgets/controls/field_form.h"

namespace taper {

Session::Session(QWidget& window)
    : modelRecipes(new RecipeSetPanel(shelf, "Quality", {"hif8", "fp8", "mxfp8", "int8"},
                                      inferenceRecipeFields(), RecipeUse::Inference)),
      files(window, explorer, history, runs) {
  connect(devices, &DeviceSelector::deviceChanged, this,
          [this] { explorer.setDevice(devices->device()); });
  connect(&files, &FileActions::openedByUser, this, [this] {
    const Path& first = explorer.document().sources.paths.front();
    if (namesModel(first)) {
      takeModelPaths({*modelFolderAt(first)});
      explored_ = model_.model;
    }
  });
  connect(&files, &FileActions::studyOpened, this, &Session::takeUpLastModel);
}

void Session::takeUpLastModel() {
  for (const StudyRun& run : std::views::reverse(runs.log()->runs)) {
    if (run.freshness != Freshness::Gone && run.request().contains("model")) {
      if (const QString error = errorOf([&] { setModel(modelSetupFrom(run.request())); });
          !error.isEmpty()) {
        emit files.failed(error);
      }
      return;
    }
  }
}

void Session::setModel(const ModelSetup& setup) {
  if (std::exchange(model_, setup) != model_) {
    emit modelChanged();
  }
}

void Session::takeModelPaths(const std::vector<Path>& paths) {
  ModelSetup setup = model_;
  // The example's data lies in the temporary folder, and suits no other model.
  const std::string temporary = files.temporaryFolder();
  if (!temporary.empty() && setup.data.string().starts_with(temporary) &&
      std::ranges::any_of(paths, namesModel)) {
    setup.data.clear();
  }
  for (const Path& path : paths) {
    (namesModel(path) ? setup.model : setup.data) = path;
  }
  setModel(setup);
}

void Session::exploreModel() {
  const Document& document = explorer.document();
  const bool isFree = !document.workspace || isSample(document.sources) ||
                      (document.studyPath.empty() && namesModel(document.sources.paths.front()));
  if (isFree && !files.isBusy() && namesModel(model_.model) &&
      std::exchange(explored_, model_.model) != model_.model) {
    files.open({{model_.model}}, FileActions::Asker::Window);
  }
}

}  // namespace taper
