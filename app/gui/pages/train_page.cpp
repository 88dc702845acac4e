#include "app/gui/pages/train_page.h"

#include <QMessageBox>

#include "engine/models/pretrained_model.h"
#include "engine/training/checkpoint.h"
#include "engine/training/dumps.h"
#include "engine/training/train_tables.h"
#include "kernels/base/input_error.h"
#include "kernels/base/stopwatch.h"
#include "widgets/controls/file_dialogs.h"
#include "widgets/recipe/recipe_set_panel.h"
#include "widgets/style/qt_text.h"
#include "widgets/train/train_view.h"

namespace taper {
namespace {

constexpr const char* kTensorFiles = "Tensors (*.safetensors *.npz *.h5)";
/// Drawing takes a core from the training, so it is kept to a small share of the time.
constexpr double kMillisecondsBetweenDrawings = 250;
constexpr std::size_t kNoEnd = std::numeric_limits<std::size_t>::max();

}  // namespace

TrainPage::TrainPage(Session& session)
    : Page(session),
      panel_(new TrainPanel),
      recipes_(new RecipeSetPanel(session.shelf, "Run", {"fp32", "bf16", "hif8", "fp8"},
                                  recipeFormFields())),
      view_(new TrainView) {
  layout_ = {.name = "Train",
             .question = "Does training in 8 bits reach the loss of FP32?",
             .controls = panel_,
             .results = view_,
             .side = recipes_,
             .isLongRunning = true};
  commands_ = {{PageCommand::Group::Work, "&Start or pause training", {"Ctrl+T"}, false, [this] {
                  startOrPause();
                }}};
  connectDeck(view_->deck());
  connectRecipes(*recipes_);
  connect(&session, &Session::coresWanted, this, &TrainPage::pause);
  connect(&session, &Session::fineTuningWanted, this, [this](const ModelSetup& setup) {
    panel_->setFineTuning(setup);
    emit raiseRequested();
  });
  connect(panel_, &TrainPanel::trainRequested, this, &TrainPage::start);
  connect(panel_, &TrainPanel::stopRequested, this, &TrainPage::stop);
  connect(panel_, &TrainPanel::pauseRequested, this, &TrainPage::pause);
  connect(panel_, &TrainPanel::resumeRequested, this, &TrainPage::resume);
  connect(panel_, &TrainPanel::stepRequested, this, [this] {
    pause();
    send([](Training& training, const JobTracker::Deliver&) { training.advance({}); });
  });
  connect(panel_, &TrainPanel::pauseStepChanged, this, [this] {
    if (phase_ == Phase::Running) {
      resume();
    }
  });
  connect(panel_, &TrainPanel::spikeRequested, this, [this] {
    send([](Training& training, const JobTracker::Deliver&) {
      training.addSpike(Spike::kDefaultFactor);
    });
    emit done("The next step has a spike.");
  });
  connect(panel_, &TrainPanel::exploreRequested, this, &TrainPage::explore);
  connect(panel_, &TrainPanel::saveDumpRequested, this, &TrainPage::saveDump);
  connect(panel_, &TrainPanel::saveCheckpointRequested, this, &TrainPage::saveCheckpoint);
  connect(panel_, &TrainPanel::saveModelRequested, this, &TrainPage::saveModel);
  connect(panel_, &TrainPanel::openCheckpointRequested, this, &TrainPage::openCheckpoint);
  connect(recipes_, &RecipeSetPanel::runningChanged, this,
          [this](std::size_t index, const Recipe& recipe) {
            send([=](Training& training, const JobTracker::Deliver&) {
              training.change(index, recipe);
            });
          });
  connect(panel_, &TrainPanel::warning, this, &Activity::failed);
  connect(&jobs_, &JobTracker::changed, this, &TrainPage::activityChanged);
  connect(&jobs_, &JobTracker::finished, this, &TrainPage::onJobFinished);
  connect(&jobs_, &JobTracker::failed, this, [this](const QString& message) {
    hasFailed_ = true;
    emit failed(message);
  });
}

QString TrainPage::activity() const {
  if (!isBusy()) {
    return {};
  }
  return phase_ == Phase::Preparing ? "Preparing the runs" : "Training";
}

double TrainPage::progress() const {
  const bool known = record_ && phase_ != Phase::Preparing;
  return known ? static_cast<double>(record_->step()) / static_cast<double>(record_->settings.steps)
               : 0;
}

bool TrainPage::takeDropped(const std::vector<Path>& paths) {
  const Path& path = paths.front();
  panel_->fineTunes() && namesModel(path) ? panel_->setPretrained(path) : panel_->setData(path);
  return true;
}

std::vector<SectionMaker> TrainPage::sections() const {
  if (!record_ || record_->step() == 0 || isKept_) {
    return {};
  }
  return {[request = started_, record = record_](const Job&) {
    return trainingSection(request, *record);
  }};
}

void TrainPage::keepRun() {
  sections_ = sections();
  keepSections();
  isKept_ = true;
}

void TrainPage::startOrPause() {
  if (phase_ == Phase::Running) {
    pause();
  } else if (phase_ == Phase::Paused) {
    resume();
  } else if (phase_ != Phase::Preparing) {
    start();
  }
}

void TrainPage::start() {
  TrainRequest request;
  try {
    request = panel_->request();
  } catch (const InputError& error) {
    emit failed(qtText(error.what()));
    return;
  }
  request.recipes = recipes_->tickedRecipes();
  prepare([request](Device& device,
                    const Job& job) { return std::make_unique<Training>(request, device, job); },
          true);
}

void TrainPage::openCheckpoint() {
  const Path path = askForFile(*panel_, "Resume from a checkpoint", {}, kTensorFiles);
  if (!path.empty()) {
    prepare(
        [path](Device& device, const Job& job) {
          return resumeTraining(path, checkpointRequest(path), device, job);
        },
        false);
  }
}

// The previous training stays until the new one is ready, so that a refused start loses nothing.
void TrainPage::prepare(const std::function<std::unique_ptr<Training>(Device&, const Job&)>& make,
                        bool runs) {
  emit failed("");
  pause();
  phaseIfRefused_ = phase_ == Phase::Preparing ? phaseIfRefused_ : phase_;
  setPhase(Phase::Preparing);
  jobs_.start([=, this, last = shared_, device = &explorer().device()](
                  const Job& job, const JobTracker::Deliver& deliver) {
    while (last && runCommand(*last, deliver)) {
    }
    const auto shared = std::make_shared<Shared>();
    shared->training = make(*device, job.quiet());
    deliver([=, this, request = shared->training->request(),
             record = std::make_shared<const TrainingRecord>(shared->training->record())] {
      adopt(shared, request, record, runs);
    });
  });
}

void TrainPage::adopt(const std::shared_ptr<Shared>& shared, const TrainRequest& request,
                      const std::shared_ptr<const TrainingRecord>& record, bool runs) {
  keepRun();
  noteStart();
  isKept_ = false;
  shared_ = shared;
  started_ = request;
  record_ = record;
  answer("");
  view_->setRecord(record);
  panel_->setNotes(trainingNotes(*record));
  std::vector<Recipe> running = request.recipes;
  for (std::size_t index = 0; index < running.size(); ++index) {
    running[index].name = record->recipes[index].name;
  }
  recipes_->setRunning(running);
  recipes_->setSites(record->sites);
  setPhase(Phase::Paused);
  if (runs) {
    resume();
  } else {
    panel_->setRequest(request);
  }
}

void TrainPage::runUntil(std::size_t step) {
  if (phase_ == Phase::Running || phase_ == Phase::Paused) {
    shared_->until = step;
    setPhase(step > 0 ? Phase::Running : Phase::Paused);
  }
}

void TrainPage::pause() {
  runUntil(0);
}

void TrainPage::resume() {
  runUntil(panel_->pauseStep() > record_->step() ? panel_->pauseStep() : kNoEnd);
  wake();
}

void TrainPage::cancel() {
  phase_ == Phase::Preparing ? stop() : pause();
}

void TrainPage::stop() {
  if (phase_ == Phase::Preparing) {
    jobs_.cancel();
    goBack();
  } else {
    pause();
    setPhase(Phase::Over);
  }
}

void TrainPage::goBack() {
  setPhase(phaseIfRefused_);
  if (shared_) {
    wake();
  }
}

bool TrainPage::confirmClose() {
  if (phase_ != Phase::Running && phase_ != Phase::Paused) {
    return phase_ != Phase::Over || !isBusy() || files().confirmDroppingWrite();
  }
  return QMessageBox::question(
             panel_, "Taper",
             "A training is under way, and Files can save a checkpoint of it. Quit without one?") ==
         QMessageBox::Yes;
}

void TrainPage::send(Command command) {
  {
    const std::scoped_lock lock(shared_->mutex);
    shared_->commands.push_back(std::move(command));
  }
  wake();
}

// A job that is already running picks up new commands and steps. If it ends first, `settle` does.
void TrainPage::wake() {
  if (!jobs_.isBusy()) {
    jobs_.start([this, shared = shared_](const Job& job, const JobTracker::Deliver& deliver) {
      work(*shared, job, deliver);
    });
  }
}

bool TrainPage::runCommand(Shared& shared, const JobTracker::Deliver& deliver) {
  std::unique_lock lock(shared.mutex);
  if (shared.commands.empty()) {
    return false;
  }
  const Command command = std::move(shared.commands.front());
  shared.commands.pop_front();
  lock.unlock();
  try {
    command(*shared.training, deliver);
  } catch (const InputError& error) {
    deliver([this, message = qtText(error.what())] { emit failed(message); });
  }
  return true;
}

void TrainPage::work(Shared& shared, const Job& job, const JobTracker::Deliver& deliver) {
  Training& training = *shared.training;
  const auto show = [&] {
    deliver([this, record = std::make_shared<const TrainingRecord>(training.record())] {
      record_ = record;
      answer(trainingHeadline(*record));
      view_->setRecord(record);
      panel_->setNotes(trainingNotes(*record));
      emit activityChanged();
    });
  };
  for (Stopwatch sinceShown;;) {
    if (!runCommand(shared, deliver)) {
      if (training.isOver() || training.step() >= shared.until) {
        break;
      }
      training.advance(job.quiet());
    }
    if (sinceShown.milliseconds() > kMillisecondsBetweenDrawings) {
      show();
      sinceShown = {};
    }
  }
  show();
}

void TrainPage::onJobFinished() {
  if (std::exchange(hasFailed_, false)) {
    if (phase_ == Phase::Preparing) {
      goBack();
    } else {
      // A step that failed half way has left the runs in no state to go on from.
      shared_ = nullptr;
      setPhase(Phase::None);
    }
    return;
  }
  if (record_->isOver() || phase_ == Phase::Over) {
    setPhase(Phase::Over);
  } else if (phase_ == Phase::Running && record_->step() >= shared_->until) {
    pause();
  }
  const std::scoped_lock lock(shared_->mutex);
  if (phase_ == Phase::Running || !shared_->commands.empty()) {
    wake();
  }
}

void TrainPage::setPhase(Phase phase) {
  phase_ = phase;
  if (phase == Phase::None || phase == Phase::Over) {
    recipes_->setRunning({});
  }
  // After Stop, the last step's record may still be on its way.
  if (phase == Phase::Over && !isBusy()) {
    keepRun();
  }
  panel_->setPhase(phase);
  emit activityChanged();
}

void TrainPage::explore() {
  pause();
  send([this, recipe = dumpedRecipe(), folder = files().temporaryFolder()](
           Training& training, const JobTracker::Deliver& deliver) {
    deliver([this, path = saveTemporary(training.dump(recipe * training.request().seeds.size()),
                                        folder)] { files().openTemporary(path); });
  });
}

void TrainPage::save(const FileActions::SaveQuestion& question,
                     const std::function<void(Training&, std::size_t, const Path&)>& write) {
  files().askWhereToSave(question, [=, this, recipe = dumpedRecipe()](const NewFile& file) {
    if (shared_) {
      send([=, this](Training& training, const JobTracker::Deliver& deliver) {
        write(training, recipe * training.request().seeds.size(), file.path);
        deliver([=, this] { emit done("Saved " + qtText(file.path)); });
      });
    }
  });
}

void TrainPage::saveDump() {
  save({"Save a dump of " + qtText(record_->recipes[dumpedRecipe()].name), kTensorFiles, "dump",
        OutputKind::TrainingDump},
       saveTrainingDump);
}

void TrainPage::saveCheckpoint() {
  save({"Save a checkpoint", kTensorFiles, "checkpoint", OutputKind::Checkpoint},
       [](Training& training, std::size_t, const Path& path) {
         taper::saveCheckpoint(training, path);
       });
}

void TrainPage::saveModel() {
  save({"Name a folder for the model of " + qtText(record_->recipes[dumpedRecipe()].name),
        {},
        "fine-tuned",
        OutputKind::FineTunedModel},
       [](Training& training, std::size_t run, const Path& path) {
         training.runs().at(run).saveModel(path, {});
       });
}

std::size_t TrainPage::dumpedRecipe() const {
  const auto found =
      std::ranges::find(record_->recipes, recipes_->selectedRecipe().name, &RecipeRecord::name);
  return found != record_->recipes.end() ? found - record_->recipes.begin()
                                         : record_->recipes.size() - 1;
}

}  // namespace taper
