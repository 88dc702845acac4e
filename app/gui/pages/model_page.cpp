#include "app/gui/pages/model_page.h"

#include "datasets/io/atomic_file.h"
#include "engine/evaluation/evaluation.h"
#include "engine/evaluation/result_tables.h"
#include "engine/evaluation/results_json.h"
#include "engine/evaluation/sensitivity.h"
#include "engine/export/export.h"
#include "engine/recipe/recipe_choices.h"
#include "engine/training/example_model.h"
#include "engine/tuning/layer_table.h"
#include "engine/tuning/tuning.h"
#include "kernels/base/input_error.h"
#include "kernels/base/stopwatch.h"
#include "widgets/model/export_dialog.h"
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

ModelPage::ModelPage(Session& session)
    : Page(session),
      panel_(new ModelPanel),
      recipes_(new RecipeSetPanel("Quality", {"hif8", "fp8", "mxfp8", "int8"},
                                  inferenceRecipeFields(), RecipeUse::Inference)),
      view_(new ModelView) {
  layout_ = {"Model", "Evaluate a model", panel_, view_, recipes_};
  commands_ = {{PageCommand::Group::Views, "M&odel", {"Ctrl+6"}}};
  connectDeck(view_->deck());
  connectRecipes(*recipes_, "model");
  connect(panel_, &ModelPanel::exampleRequested, this, &ModelPage::tryExample);
  connect(panel_, &ModelPanel::evaluateRequested, this, &ModelPage::evaluate);
  connect(panel_, &ModelPanel::rankRequested, this, &ModelPage::rank);
  connect(panel_, &ModelPanel::tuneRequested, this, &ModelPage::tune);
  connect(panel_, &ModelPanel::cancelRequested, this, &ModelPage::cancel);
  connect(panel_, &ModelPanel::warning, this, &Activity::failed);
  connect(panel_, &ModelPanel::edited, this, &ModelPage::showWhetherOutdated);
  connect(panel_, &ModelPanel::layerChosen, this, &ModelPage::explore);
  connect(view_, &ModelView::layerChosen, this, &ModelPage::explore);
  connect(panel_, &ModelPanel::fineTuneRequested, this, [this] {
    if (const std::optional<ModelSetup> setup = chosenSetup()) {
      emit this->session().fineTuningWanted(*setup);
    }
  });
  connect(panel_, &ModelPanel::saveRecipeRequested, this, [this] {
    const Recipe recipe = recipes_->selectedRecipe();
    files().saveRecipeAs(recipe, [=, this] { recipes_->markSaved(recipe); });
  });
  connect(panel_, &ModelPanel::saveTableRequested, this, [this] {
    save({"Save the layers of", "Tables (*.csv)", "layers"},
         [](LoadedModel& model, const Recipe& recipe, const Path& path, const Job& job) {
           writeWholeFile(path, layerTableCsv(model, recipe, job));
           return model.notes();
         });
  });
  connect(panel_, &ModelPanel::exportRequested, this, &ModelPage::askToExport);
  connect(&files(), &FileActions::opened, this, [this] {
    if (const auto folder = modelFolderAt(explorer().document().sources.paths.front())) {
      panel_->setModel(*folder);
    }
  });
  files().addOpener([this](const Path& path) { return openEvaluation(path); });
  connect(&jobs_, &JobTracker::failed, this, &ModelPage::failed);
  connect(&jobs_, &JobTracker::changed, this, [this] {
    if (!isBusy() && tuned_) {
      recipes_->add(*std::exchange(tuned_, std::nullopt), false);
    }
    panel_->setRunning(isBusy());
    setActivity(activity_);
  });
}

bool ModelPage::confirmClose() {
  return !isBusy() || !isWriting_ || files().confirmDroppingWrite();
}

bool ModelPage::takeDropped(const std::vector<Path>& paths) {
  for (const Path& path : paths) {
    if (!openEvaluation(path)) {
      namesModel(path) ? panel_->setModel(path) : panel_->setData(path);
    }
  }
  return true;
}

bool ModelPage::openEvaluation(const Path& path) {
  if (!isEvaluationFile(path)) {
    return false;
  }
  emit raiseRequested();
  if (isBusy()) {
    emit failed("Saved results can be opened once this run ends or is cancelled.");
    return true;
  }
  emit failed("");
  isWriting_ = false;
  activity_ = "Reading the results";
  jobs_.start([this, path](const Job& /*job*/, const auto& deliver) {
    deliver([this, path, results = std::make_shared<const ModelResults>(loadEvaluation(path))] {
      shown_.reset();
      show({{path}}, results);
    });
  });
  return true;
}

bool ModelPage::showsSavedResults() const {
  return shown_ && isEvaluationFile(shown_->model);
}

std::vector<SectionMaker> ModelPage::sections() const {
  std::vector both{scoresSection_, layersSection_};
  std::erase(both, nullptr);
  return both;
}

std::optional<ModelSetup> ModelPage::chosenSetup() {
  try {
    return panel_->setup();
  } catch (const InputError& error) {
    emit failed(qtText(error.what()));
    return std::nullopt;
  }
}

void ModelPage::setActivity(const QString& activity) {
  activity_ = activity;
  if (isBusy()) {
    emit session().coresWanted();
  }
  view_->setPlaceholder(isBusy() ? activity.toStdString() + "…" : "");
  emit activityChanged();
}

// Earlier results stay until there are new ones, so that a refused job loses nothing.
void ModelPage::start(const ModelSetup& setup, const QString& activity, const Work& work,
                      LoadedModel::Purpose purpose) {
  emit failed("");
  isWriting_ = false;
  activity_ = "Loading the model";
  jobs_.start(
      [=, this, device = &explorer().device()](const Job& job, const JobTracker::Deliver& deliver) {
        LoadedModel model(setup, *device, job.quiet(), purpose);
        deliver([=, this] { setActivity(activity); });
        work(model, job, deliver);
      });
}

OnResults ModelPage::showing(const ModelRun& run, const JobTracker::Deliver& deliver) {
  return [=, this](const ModelResults& results) {
    deliver(
        [=, this, shared = std::make_shared<const ModelResults>(results)] { show(run, shared); });
  };
}

void ModelPage::show(const ModelRun& run, const std::shared_ptr<const ModelResults>& results) {
  if (!shown_ || !shown_->predictsAs(run.setup)) {
    scoresSection_ = layersSection_ = nullptr;
    scoresHaveLayers_ = false;
    view_->setScores(nullptr);
    view_->setLayers(nullptr);
    rankedUnder_.reset();
    panel_->setLayers(results->sites);
    recipes_->setSites(results->sites);
  }
  shown_ = run.setup;
  const SectionMaker section = [=](const Job&) { return modelSection(run, *results); };
  if (!results->scores.empty()) {
    view_->setScores(results);
    layersSection_ = scoresHaveLayers_ ? scoresSection_ : layersSection_;
    scoresSection_ = section;
    scoresHaveLayers_ = false;
  }
  if (results->sensitivity) {
    view_->setLayers(results);
    rankedUnder_ = results->sensitivity->tried;
    scoresHaveLayers_ = !results->scores.empty();
    layersSection_ = scoresHaveLayers_ || results->sensitivity->layers.empty() ? nullptr : section;
  }
  if (results->tuning) {
    tuned_ = results->scores.at(results->tuning->score).recipe;
  }
  panel_->setNotes(resultsNotes(*results));
  showWhetherOutdated();
}

void ModelPage::showWhetherOutdated() {
  try {
    view_->setOutdated(shown_ && !showsSavedResults() && !shown_->predictsAs(panel_->setup()));
  } catch (const InputError&) {
    view_->setOutdated(true);
  }
}

void ModelPage::tryExample() {
  emit failed("");
  isWriting_ = false;
  activity_ = "Training a small model";
  jobs_.start([this, folder = files().temporaryFolder()](const Job& job, const auto& deliver) {
    deliver([this, setup = writeExampleModel(folder, job)] {
      panel_->setModel(setup.model);
      panel_->setData(setup.data);
      evaluate();
    });
  });
}

void ModelPage::evaluate() {
  if (const std::optional<ModelSetup> setup = chosenSetup();
      setup && !openEvaluation(setup->model)) {
    start(*setup, "Evaluating",
          [=, this, recipes = recipes_->tickedRecipes()](LoadedModel& model, const Job& job,
                                                         const auto& deliver) {
            const OnResults soFar = showing({*setup, recipes, false, false}, deliver);
            showing({*setup, recipes},
                    deliver)(taper::evaluate(model, recipes, throttled(soFar), job));
          });
  }
}

void ModelPage::rank() {
  const Recipe recipe = recipes_->selectedRecipe();
  if (isFp32(recipe)) {
    emit failed("Select a recipe other than FP32 on the right, whose layers are to be ranked.");
  } else if (const std::optional<ModelSetup> setup = chosenSetup()) {
    start(*setup, qtText("Ranking the layers of " + recipe.name),
          [=, this](LoadedModel& model, const Job& job, const auto& deliver) {
            const OnResults soFar = showing({*setup, {recipe}, false, false}, deliver);
            showing({*setup, {recipe}}, deliver)(rankLayers(model, recipe, throttled(soFar), job));
          });
  }
}

void ModelPage::tune() {
  if (const std::optional<ModelSetup> setup = chosenSetup()) {
    start(*setup, "Tuning",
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

void ModelPage::askToExport() {
  const std::optional<ModelSetup> setup = chosenSetup();
  if (!setup) {
    return;
  }
  const auto write = [this](const ExportTarget& target) {
    save({"Name a folder for the model in", {}, "quantized", OutputKind::QuantizedModel},
         [&target](LoadedModel& model, const Recipe& recipe, const Path& folder, const Job& job) {
           return exportModel(model, recipe, target, folder, job).notes;
         });
  };
  const auto check = [=, this, recipe = recipes_->selectedRecipe()](
                         LoadedModel& model, const Job& /*job*/, const auto& deliver) {
    std::vector<ExportDialog::Target> targets;
    for (const ExportTarget* target : exportTargets()) {
      const std::string cause = whyNotExportable(model, recipe, *target);
      targets.push_back(
          {target->name, cause.empty() ? target->runtimes : cause + ".", cause.empty()});
    }
    deliver([=, this, summary = exportSummary(model, recipe)] {
      auto* dialog = new ExportDialog(recipe.name, summary, targets, setup->settings.target, view_);
      connect(dialog, &QDialog::accepted, this,
              [=] { write(exportTargetNamed(dialog->target())); });
      dialog->open();
    });
  };
  start(*setup, "Checking the targets", check, LoadedModel::Purpose::Writing);
}

void ModelPage::explore(const std::string& layer) {
  if (isBusy()) {
    emit done("A layer can be opened once this run ends or is cancelled.");
    return;
  }
  if (showsSavedResults()) {
    emit done("These results come from a file, which has no tensors to open.");
    return;
  }
  start(*shown_, qtText("Recording " + layer),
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

void ModelPage::save(FileActions::SaveQuestion question, const Write& write) {
  const Recipe recipe = recipes_->selectedRecipe();
  const std::optional<ModelSetup> setup = chosenSetup();
  if (!setup) {
    return;
  }
  question.title += " " + qtText(recipe.name);
  files().askWhereToSave(question, [=, this](const NewFile& file) {
    start(
        *setup, "Writing " + qtText(file.path.filename()),
        [=, this](LoadedModel& model, const Job& job, const auto& deliver) {
          deliver([=, this, notes = write(model, recipe, file.path, job)] {
            panel_->setNotes(notes);
            emit done("Saved " + qtText(file.path));
          });
        },
        LoadedModel::Purpose::Writing);
    isWriting_ = true;
  });
}

std::vector<Path> ModelPage::inputs() const {
  std::vector<Path> paths = panel_->paths();
  if (shown_) {
    paths.insert(paths.end(), {shown_->model, shown_->data});
  }
  return paths;
}

}  // namespace taper
