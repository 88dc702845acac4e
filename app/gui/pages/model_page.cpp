#include "app/gui/pages/model_page.h"

#include <QPushButton>
#include <QStackedWidget>
#include <ranges>

#include "app/gui/jobs/freed_in_background.h"
#include "engine/evaluation/evaluation.h"
#include "engine/evaluation/result_tables.h"
#include "engine/evaluation/results_json.h"
#include "engine/present/text.h"
#include "engine/tuning/layer_staircase.h"
#include "engine/tuning/map_section.h"
#include "widgets/model/map_view.h"
#include "widgets/model/model_choices.h"
#include "widgets/style/qt_text.h"
#include "widgets/welcome/welcome_view.h"

namespace taper {
namespace {

/// These settings do not change a map.
ModelSetup asMapped(ModelSetup setup) {
  setup.settings.windows = 0;
  setup.settings.bits = 0;
  setup.settings.measuresLayers = false;
  return setup;
}

/// A file of weights, a dump, and a model that Taper cannot run are better opened as tensors.
bool isForTheMap(const Path& path) {
  constexpr std::array kOfTensors{".safetensors", ".pt",   ".pth",  ".bin",   ".ckpt",    ".h5",
                                  ".hdf5",        ".gguf", ".onnx", ".keras", ".pdparams"};
  return std::ranges::count(kOfTensors, suffixOf(path)) == 0 &&
         (!namesModel(path) || isRunnableAt(path));
}

}  // namespace

ModelPage::ModelPage(Session& session)
    : ModelJobPage(session),
      stack_(new QStackedWidget),
      choices_(new ModelChoices),
      view_(new MapView(choices_)),
      recipes_(session.modelRecipes) {
  stack_->addWidget(makeWelcome());
  stack_->addWidget(view_);
  layout_ = {"Model", "Which format should your model move to, and where does it hurt?", nullptr,
             stack_, recipes_};
  commands_ = {{PageCommand::Group::Work, "Measure the mi&xture", {"Ctrl+M"}, false, [this] {
                  whenMapped([this] { measure(); });
                }}};

  // Both wait a moment, for the choices to come to rest.
  refreshTimer_.setInterval(50);
  staircaseTimer_.setInterval(250);
  refreshTimer_.setSingleShot(true);
  staircaseTimer_.setSingleShot(true);
  connect(&refreshTimer_, &QTimer::timeout, this, &ModelPage::refresh);
  connect(&staircaseTimer_, &QTimer::timeout, this, &ModelPage::showStaircase);
  connectChoices();

  connect(view_, &MapView::changed, this, [this] {
    answer(view_->headline());
    staircaseTimer_.start();
  });
  connect(view_, &MapView::stepsRequested, this, [this] {
    MapSource source = wantedSource();
    source.depth = MapDepth::Steps;
    if (source.setup.data.empty() && source.setup.settings.calibration.empty()) {
      emit failed("Steps are fitted on your own data. Drop a text on this page first.");
    } else {
      startMapping(source);
    }
  });
  connect(view_, &MapView::measureRequested, this, [this] { whenMapped([this] { measure(); }); });
  connect(view_, &MapView::modelExportRequested, this,
          [this] { whenMapped([this] { exportMixture(); }); });
  connect(view_, &MapView::reportRequested, &session, &Session::reportWanted);
  connect(view_, &MapView::chartExportRequested, &session.exports,
          &ExportActions::exportReadyChart);

  connect(&jobs_, &JobTracker::finished, this, &ModelPage::onJobEnded, Qt::QueuedConnection);
  connect(&jobs_, &JobTracker::failed, this, [this] {
    afterMapping_ = nullptr;
    if (!shown_) {
      view_->clear("There is no map; the reason is below. The Tensors page may still open it.");
    }
  });
  connect(&staircaseJobs_, &JobTracker::failed, this,
          [this](const QString& cause) { view_->setStaircase({.message = cause.toStdString()}); });
  connect(this, &Activity::activityChanged, this, [this] {
    view_->setStepsOffered(shown_ &&
                           (!jobs_.isBusy() || (mapping_ && mapping_->depth < MapDepth::Steps)));
  });
  // A map that nobody looks at gives way to another page's work.
  connect(&session, &Session::coresWanted, this, [this](const QObject* by) {
    if (by != this && mapping_ && mapping_->depth < MapDepth::Steps && !afterMapping_ &&
        !isCurrent()) {
      cancel();
    }
  });
}

QWidget* ModelPage::makeWelcome() {
  std::vector<WelcomeView::Button> others{{"Open tensors…", [this] { files().openFiles(); }}};
  if (const Path last = FileActions::lastStudy(); !last.empty()) {
    others.push_back({"Reopen the last study", [this, last] { files().open({{last}}); }});
  }
  return new WelcomeView(
      "<h2>Drop a model here</h2><p>A Hugging Face folder opens on a map of where each format "
      "hurts "
      "it.<br>Drop a text with it, or the images or series that it is meant for.</p>",
      {{{"Open a model…", [this] { choices_->askForModel(); }},
        {"Try a tiny model", [this] { tryExample([] {}); }}},
       others});
}

void ModelPage::connectChoices() {
  const auto refreshSoon = [this] { refreshTimer_.start(); };
  connect(&session(), &Session::modelChanged, this, refreshSoon);
  connect(recipes_, &RecipeSetPanel::tickedChanged, this, refreshSoon);
  connect(recipes_, &RecipeSetPanel::selectionChanged, this, refreshSoon);

  const auto change = [this](const std::function<void(ModelSetup&)>& edit) {
    ModelSetup setup = session().model();
    edit(setup);
    session().setModel(setup);
  };
  connect(choices_, &ModelChoices::modelChosen, this, [this](const Path& folder) {
    if (namesModel(folder)) {
      session().takeModelPaths({folder});
    } else {
      emit failed(qtText(folder) + " has no config.json, so it is no model's folder.");
    }
  });
  connect(choices_, &ModelChoices::dataChosen, this,
          [=](const Path& path) { change([&](ModelSetup& own) { own.data = path; }); });
  connect(choices_, &ModelChoices::targetChosen, this, [=](const std::string& target) {
    change([&](ModelSetup& own) { own.settings.target = target; });
  });
  files().addOpener([this](const std::vector<Path>& paths) {
    return isCurrent() && std::ranges::any_of(paths, namesModel) && takeDropped(paths);
  });
}

bool ModelPage::isBusy() const {
  return jobs_.isBusy() || mapping_ || staircaseJobs_.isBusy() || refreshTimer_.isActive() ||
         staircaseTimer_.isActive();
}

void ModelPage::cancel() {
  mapping_.reset();
  afterMapping_ = nullptr;
  jobs_.cancel();
  if (!shown_) {
    view_->clear("Stopped. Choose the model or a recipe to go on.");
  }
}

bool ModelPage::takeDropped(const std::vector<Path>& paths) {
  const auto models = std::ranges::count_if(paths, namesModel);
  const bool hasModel = models == 1 || (models == 0 && !session().model().model.empty());
  if (!hasModel || std::ssize(paths) > models + 1 || !std::ranges::all_of(paths, isForTheMap) ||
      isEvaluationFile(paths.front())) {
    return false;
  }
  session().takeModelPaths(paths);
  refreshTimer_.start();
  return true;
}

ModelPage::MapSource ModelPage::wantedSource() const {
  MapSource source{session().model(), recipes_->tickedRecipes()};
  std::erase(source.recipes, recipes_->selectedRecipe());
  source.recipes.insert(source.recipes.begin(), recipes_->selectedRecipe());
  std::erase_if(source.recipes,
                [](const Recipe& own) { return own.all.formatOrDefault().bits >= 16; });
  return source;
}

void ModelPage::refresh() {
  MapSource wanted = wantedSource();
  choices_->setSetup(wanted.setup);
  stack_->setCurrentIndex(wanted.setup.model.empty() ? 0 : 1);
  // A measurement or an export is not cut short. The map follows when it ends.
  if (!isCurrent() || wanted.setup.model.empty() || (jobs_.isBusy() && !mapping_)) {
    return;
  }
  const auto has = [&wanted](const std::optional<MapSource>& source, const Recipe& recipe) {
    return source && asMapped(source->setup) == asMapped(wanted.setup) &&
           std::ranges::count(source->recipes, recipe) > 0;
  };
  const bool hasSelected = !wanted.recipes.empty() && has(shown_, wanted.recipes.front()) &&
                           view_->map()->familyNamed(wanted.recipes.front().name);
  if (!shown_ || asMapped(shown_->setup) != asMapped(wanted.setup)) {
    shown_.reset();
    staircaseJobs_.cancel();
    staircaseOf_.clear();
    view_->clear("Scoring the layers…");
    answer("");
  }
  if (hasSelected) {
    view_->setFamily(wanted.recipes.front().name);
  }

  // Steps take minutes, so a map with them stays for as long as it has the selected recipe.
  const auto suffices = [&](const std::optional<MapSource>& source) {
    const std::size_t needed = source && source->depth == MapDepth::Steps ? 1 : SIZE_MAX;
    return !wanted.recipes.empty() &&
           std::ranges::all_of(
               wanted.recipes | std::views::take(std::min(needed, wanted.recipes.size())),
               [&](const Recipe& recipe) { return has(source, recipe); });
  };
  if (suffices(mapping_) ||
      (hasSelected && suffices(shown_) && shown_->depth > MapDepth::Glance && !mapping_)) {
    return;
  }
  wanted.depth = hasSelected ? MapDepth::Formats : MapDepth::Glance;
  startMapping(wanted);
}

void ModelPage::startMapping(const MapSource& source) {
  mapping_ = source;
  const auto work = [=, this](LoadedModel& model, const Job& job,
                              const JobTracker::Deliver& deliver) {
    const auto show = [&](MapSource own, const Job& part) {
      const auto map = freedInBackground(
          std::make_shared<const HarmMap>(mapHarm(model, own.recipes, own.depth, part)));
      own.recipes.resize(own.depth == MapDepth::Glance ? 1 : own.recipes.size());
      deliver([=, this, fitted = model.sharedWeights()] { showMap(own, map, fitted); });
    };
    const double start = source.depth == MapDepth::Glance ? 0.07 : 0;
    if (source.depth == MapDepth::Glance) {
      show(source, job.part(0, start));
    }
    show({source.setup, source.recipes, std::max(source.depth, MapDepth::Formats)},
         job.part(start, 1));
  };
  start({source.setup},
        source.depth == MapDepth::Steps ? "Fitting and scoring steps" : "Scoring the layers", work);
}

void ModelPage::showMap(const MapSource& source, const std::shared_ptr<const HarmMap>& map,
                        const std::shared_ptr<FittedWeights>& fitted) {
  shown_ = source;
  fitted_ = fitted;
  recipes_->setSites(map->about().sites);
  view_->setMap(map, recipes_->selectedRecipe().name);
  for (const Recipe& recipe : source.recipes) {
    if (!map->familyNamed(recipe.name)) {
      emit done(qtText("The map leaves out " + recipe.name + "; select it to see why."));
    }
  }
  if (source.depth == MapDepth::Glance) {
    setActivity("Scoring the other formats");
  }
}

void ModelPage::onJobEnded() {
  if (jobs_.isBusy()) {
    return;
  }
  // A map that has failed would only fail again.
  const bool wasMapping = std::exchange(mapping_, std::nullopt).has_value();
  if (const std::function<void()> next = std::exchange(afterMapping_, nullptr); next) {
    whenMapped(next);
  } else if (!wasMapping) {
    refreshTimer_.start();
  }
}

void ModelPage::whenMapped(const std::function<void()>& action) {
  if (mapping_) {
    afterMapping_ = action;
    emit done("That starts once the layers are scored.");
  } else if (jobs_.isBusy()) {
    emit failed("Wait for the present work to end, or cancel it.");
  } else if (shown_ && asMapped(shown_->setup) == asMapped(session().model())) {
    action();
  } else {
    emit failed("There is no map of this model and data yet.");
  }
}

void ModelPage::measure() {
  std::vector<std::string> rivals;
  std::ranges::transform(recipes_->tickedRecipes(), std::back_inserter(rivals), &Recipe::name);
  const ModelSetup setup = session().model();
  const auto work = [=, this, map = view_->map(), request = view_->request()](
                        LoadedModel& model, const Job& job, const JobTracker::Deliver& deliver) {
    const std::vector<Mixture> mixtures = map->withRivals(request, rivals);
    ModelRun run{setup};
    for (const Mixture& mixture : mixtures) {
      run.recipes.push_back(recipeScoreOf(map->scores(), mixture).recipe);
    }
    run.chosen = run.recipes.front().name;
    ModelResults measured = evaluate(model, run.recipes, {}, job);
    measured.sensitivity = sensitivityOf(map->scores(), mixtures.front());
    for (const std::string& note : map->about().notes) {
      addOnce(measured.notes, note);
    }
    deliver([=, this, results = std::make_shared<const ModelResults>(std::move(measured))] {
      keep([=](const Job&) { return modelSection(run, *results); });
      const auto scores = std::span(results->scores).subspan(1, mixtures.size());
      const auto closest = std::ranges::min_element(
          scores, {}, [](const RecipeScore& own) { return own.quality.rankedDivergence(); });
      session().shelf.add(run.recipes.front());
      session().shelf.add(run.recipes.at(closest - scores.begin()));
      emit session().modelMeasured(setup, results);
      view_->addMeasurement(mixtures, *results);
    });
  };
  start({setup, LoadedModel::Purpose::Running, fitted_}, "Measuring", work);
}

void ModelPage::exportMixture() {
  askToExport({.setup = session().model(), .fitted = fitted_},
              [map = view_->map(), mixture = view_->mixture()] {
                return recipeScoreOf(map->scores(), mixture).recipe;
              });
}

void ModelPage::showStaircase() {
  const std::shared_ptr<const HarmMap> map = view_->map();
  if (!map || !shown_) {
    return;
  }
  const std::size_t cell = view_->selectedCell();
  const std::size_t candidate = map->candidateAt(cell, view_->mixture());
  const std::size_t layer = map->worstLayerAt(cell, view_->mixture());
  const LayerHarm& harm = map->scores().candidates[candidate].layers[layer];
  const SiteId& site = map->scores().sites[layer][harm.input > harm.weights ? 1 : 0];
  const std::string wanted = site.name + " " + map->scores().candidates[candidate].recipe.name;
  if (std::exchange(staircaseOf_, wanted) == wanted) {
    return;
  }
  view_->setStaircase({.message = "Recording the layer…"});
  staircaseJobs_.start([=, this, setup = shown_->setup, device = &explorer().device()](
                           const Job& job, const JobTracker::Deliver& deliver) {
    LoadedModel model(setup, *device, job, LoadedModel::Purpose::OnePass);
    const Recipe& recipe = map->scores().candidates[candidate].recipe;
    deliver([this, chart = layerStaircase(model, site.layer, site.role, recipe, job)] {
      view_->setStaircase(chart);
    });
  });
}

std::vector<SectionMaker> ModelPage::sections() const {
  if (!shown_) {
    return {};
  }
  return {[setup = shown_->setup, map = view_->map(), request = view_->request(),
           measured = view_->measured()](const Job&) {
    return mapSection(setup, *map, request, measured);
  }};
}

void ModelPage::exportChart() {
  view_->exportCurrentChart();
}

}  // namespace taper
