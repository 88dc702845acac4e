#include "app/gui/pages/evaluate_page.h"

#include "datasets/io/atomic_file.h"
#include "engine/evaluation/evaluation.h"
#include "engine/evaluation/result_tables.h"
#include "engine/evaluation/results_json.h"
#include "engine/evaluation/sensitivity.h"
#include "engine/recipe/recipe_choices.h"
#include "engine/tuning/layer_table.h"
#include "engine/tuning/tuning.h"
#include "kernels/base/input_error.h"
#include "kernels/base/stopwatch.h"
#include "widgets/model/model_panel.h"
#include "widgets/model/model_view.h"
#include "widgets/recipe/recipe_set_panel.h"
#include "widgets/style/qt_text.h"

namespace taper {
namespace {

/// Passes results on at most every 300 ms, because drawing them takes a core from the model.
OnResults throttled(const OnResults& onResults) {
  return [onResults, sinceShown = Stopwatch()](const ModelResults& results) mutable {
    if (sinceShown.milliseconds() > 300) {
      onResults(results);
      sinceShown = {};
    }
  };
}

}  // namespace

EvaluatePage::EvaluatePage(Session& session)
    : ModelJobPage(session),
      panel_(new ModelPanel),
      recipes_(session.modelRecipes),
      view_(new ModelView) {
  layout_ = {"Evaluate", "What does each recipe cost this model, measured on your data?", panel_,
             view_, recipes_};
  connectDeck(view_->deck());
  connectRecipes(*recipes_);

  session.setModel(panel_->setup());
  connect(panel_, &ModelPanel::edited, this, [this] { this->session().setModel(panel_->setup()); });
  connect(&session, &Session::modelChanged, this, [this] {
    if (panel_->setup() != this->session().model()) {
      panel_->setSetup(ModelSetup(this->session().model()));
    }
    showWhetherOutdated();
  });
  connect(&session, &Session::modelMeasured, this, &EvaluatePage::show);

  connect(panel_, &ModelPanel::exampleRequested, this,
          [this] { tryExample([this] { evaluate(); }); });
  connect(panel_, &ModelPanel::evaluateRequested, this, &EvaluatePage::evaluate);
  connect(panel_, &ModelPanel::rankRequested, this, &EvaluatePage::rank);
  connect(panel_, &ModelPanel::tuneRequested, this, &EvaluatePage::tune);
  connect(panel_, &ModelPanel::cancelRequested, this, &EvaluatePage::cancel);
  connect(panel_, &ModelPanel::warning, this, &Activity::failed);
  connect(panel_, &ModelPanel::layerChosen, this, &EvaluatePage::explore);
  connect(view_, &ModelView::layerChosen, this, &EvaluatePage::explore);
  connect(panel_, &ModelPanel::fineTuneRequested, this, [this] {
    if (const std::optional<ModelSetup> setup = chosenSetup()) {
      emit this->session().fineTuningWanted(*setup);
    }
  });
  connect(panel_, &ModelPanel::saveRecipeRequested, this,
          [this] { files().saveRecipeAs(recipes_->selectedRecipe()); });
  connect(panel_, &ModelPanel::saveTableRequested, this, &EvaluatePage::saveTable);
  connect(panel_, &ModelPanel::exportRequested, this, [this] {
    if (const std::optional<ModelSetup> setup = chosenSetup()) {
      askToExport({*setup}, [recipe = recipes_->selectedRecipe()] { return recipe; });
    }
  });
  files().addOpener([this](const std::vector<Path>& paths) {
    return paths.size() == 1 && openEvaluation(paths.front());
  });

  connect(this, &Activity::activityChanged, this, [this] {
    if (!isBusy() && tuned_) {
      recipes_->add(*std::exchange(tuned_, std::nullopt), false);
    }
    panel_->setRunning(isBusy());
    view_->setPlaceholder(isBusy() ? activity().toStdString() + "…" : "");
  });
}

bool EvaluatePage::takeDropped(const std::vector<Path>& paths) {
  if (!openEvaluation(paths.front())) {
    session().takeModelPaths(paths);
  }
  return true;
}

bool EvaluatePage::openEvaluation(const Path& path) {
  if (!isEvaluationFile(path)) {
    return false;
  }
  emit raiseRequested();
  if (isBusy()) {
    emit failed("Saved results can be opened once this run ends or is cancelled.");
    return true;
  }
  start("Reading the results", [this, path](const Job& /*job*/, const auto& deliver) {
    const ModelResults results = loadEvaluation(path);
    deliver([this] { shown_.reset(); });
    showing({{path}}, deliver)(results);
  });
  return true;
}

bool EvaluatePage::showsSavedResults() const {
  return shown_ && isEvaluationFile(shown_->model);
}

std::optional<ModelSetup> EvaluatePage::chosenSetup() {
  if (session().model().model.empty()) {
    emit failed("Choose a model's folder first, or drop one on this page.");
    return std::nullopt;
  }
  return session().model();
}

OnResults EvaluatePage::showing(const ModelRun& run, const JobTracker::Deliver& deliver) {
  return [=, this](const ModelResults& results) {
    deliver([=, this, shared = std::make_shared<const ModelResults>(results)] {
      show(run.setup, shared);
      if (!modelHeadline(*shared).empty()) {
        sections_ = {[=](const Job&) { return modelSection(run, *shared); }};
      }
      if (run.isFinished && !showsSavedResults()) {
        keepSections();
      }
    });
  };
}

// Earlier results stay until there are new ones, so that a refused job loses nothing.
void EvaluatePage::show(const ModelSetup& setup,
                        const std::shared_ptr<const ModelResults>& results) {
  if (!shown_ || !shown_->predictsAs(setup)) {
    view_->setScores(nullptr);
    view_->setLayers(nullptr);
    rankedUnder_.reset();
    panel_->setLayers(results->sites);
    recipes_->setSites(results->sites);
  }
  shown_ = setup;
  sections_.clear();
  if (!results->scores.empty()) {
    view_->setScores(results);
  }
  if (results->sensitivity) {
    view_->setLayers(results);
    rankedUnder_ = results->sensitivity->tried;
  }
  if (results->tuning) {
    tuned_ = results->scores.at(results->tuning->score).recipe;
  }
  if (setup.settings.context == 0) {
    panel_->setUsualContext(results->context);
  }
  answer(modelHeadline(*results));
  panel_->setNotes(resultsNotes(*results));
  panel_->setRunning(isBusy());
  showWhetherOutdated();
}

void EvaluatePage::showWhetherOutdated() {
  view_->setOutdated(shown_ && !showsSavedResults() && !shown_->predictsAs(session().model()));
}

void EvaluatePage::evaluate() {
  if (const std::optional<ModelSetup> setup = chosenSetup();
      setup && !openEvaluation(setup->model)) {
    start({*setup}, "Evaluating",
          [=, this, recipes = recipes_->tickedRecipes()](LoadedModel& model, const Job& job,
                                                         const auto& deliver) {
            const OnResults soFar = showing({*setup, recipes, false, false}, deliver);
            showing({*setup, recipes},
                    deliver)(taper::evaluate(model, recipes, throttled(soFar), job));
          });
  }
}

void EvaluatePage::rank() {
  const Recipe recipe = recipes_->selectedRecipe();
  if (isFp32(recipe)) {
    emit failed("Select a recipe other than FP32 on the right, whose layers are to be ranked.");
  } else if (const std::optional<ModelSetup> setup = chosenSetup()) {
    start({*setup}, qtText("Ranking the layers of " + recipe.name),
          [=, this](LoadedModel& model, const Job& job, const auto& deliver) {
            const OnResults soFar = showing({*setup, {recipe}, false, false}, deliver);
            showing({*setup, {recipe}}, deliver)(rankLayers(model, recipe, throttled(soFar), job));
          });
  }
}

void EvaluatePage::tune() {
  if (const std::optional<ModelSetup> setup = chosenSetup()) {
    start({*setup}, "Tuning",
          [=, this, recipes = recipes_->tickedRecipes()](LoadedModel& model, const Job& job,
                                                         const auto& deliver) {
            const auto onStep = [&](const std::string& step) {
              deliver([this, step] { setActivity(qtText("Tuning " + step)); });
            };
            const OnResults soFar = showing({*setup, recipes, true, false}, deliver);
            showing({*setup, recipes, true},
                    deliver)(taper::tune(model, recipes, onStep, soFar, job));
          });
  }
}

void EvaluatePage::explore(const std::string& layer) {
  if (isBusy()) {
    emit done("A layer can be opened once this run ends or is cancelled.");
    return;
  }
  if (showsSavedResults()) {
    emit done("These results come from a file, which has no tensors to open.");
    return;
  }
  start({*shown_}, qtText("Recording " + layer),
        [=, this, folder = files().temporaryFolder(),
         ranked = rankedUnder_.value_or(recipes_->selectedRecipe())](
            LoadedModel& model, const Job& job, const auto& deliver) {
          const ModelData& data = model.data();
          const Sample sample = data.excerptOf(data.windowsOf(ModelData::Part::All),
                                               model.settings().sensitivityTokens);
          Dataset recording = recordLayers(model, sample, {patternFor(layer)}, job);
          recording.title = layer + " of " + model.model().title;
          recording.title += stepsText(ranked.stepsFor(layer + ".weight"), ", ");
          const Recipe recipe = prepareForRecipe(recording, model, layer, ranked);
          const std::vector<Outliers> found = outliersIn(recording, job);
          if (found.empty()) {
            throw InputError("No token of the sample reaches " + layer +
                             "; more sensitivity tokens may.");
          }
          const Outliers& outliers = found.front();
          deliver([=, this, path = saveTemporary(recording, folder)] {
            emit session().recordingOpening(outliers.tensor, recipe);
            files().openTemporary(path);
            emit done(qtText(outliersText(outliers)));
          });
        });
}

void EvaluatePage::saveTable() {
  const Recipe recipe = recipes_->selectedRecipe();
  const auto workFor = [=, this](const Path& path) -> Work {
    return [=, this](LoadedModel& model, const Job& job, const JobTracker::Deliver& deliver) {
      writeWholeFile(path, layerTableCsv(model, recipe, job));
      deliver([=, this] { emit done("Saved " + qtText(path)); });
    };
  };
  if (const std::optional<ModelSetup> setup = chosenSetup()) {
    startWriting({*setup},
                 {"Save the layers of " + qtText(recipe.name), "Tables (*.csv)", "layers"},
                 workFor);
  }
}

std::vector<Path> EvaluatePage::inputs() const {
  std::vector<Path> paths = ModelJobPage::inputs();
  if (shown_) {
    paths.insert(paths.end(), {shown_->model, shown_->data});
  }
  return paths;
}

}  // namespace taper
