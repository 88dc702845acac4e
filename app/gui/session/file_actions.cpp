#include "app/gui/session/file_actions.h"

#include <QFileInfo>
#include <QMessageBox>
#include <utility>

#include "app/gui/jobs/freed_in_background.h"
#include "datasets/readers/readers.h"
#include "engine/output/dump_folder.h"
#include "engine/recipe/recipe_edit.h"
#include "engine/recipe/recipe_file.h"
#include "engine/training/dumps.h"
#include "kernels/base/input_error.h"
#include "widgets/style/preferences.h"
#include "widgets/style/qt_text.h"
#include "widgets/tensors/raw_dialog.h"

namespace taper {
namespace {

constexpr const char* kRecentKey = "recent";
constexpr const char* kRecipeFilter = "Recipes (*.json)";

void rememberPath(const Path& path) {
  constexpr qsizetype kMostRecent = 10;
  const QString name = qtPath(std::filesystem::absolute(path));
  QStringList recent = FileActions::recentPaths();
  recent.removeAll(name);
  recent.prepend(name);
  setPreference(kRecentKey, recent.mid(0, kMostRecent));
}

QString lastFolder() {
  return QFileInfo(FileActions::recentPaths().value(0)).path();
}

/// Describes what writing would replace, or returns "" if there is nothing to confirm. As on any
/// desktop, picking a file that exists needs confirming even where a command would replace it.
std::string lossFromWriting(const Output& output, const OutputGuard& guard, bool isChosen) {
  try {
    guard.check(output);
  } catch (const NeedsOverwrite& error) {
    return error.what();
  }
  std::error_code missing;
  const bool exists = !std::filesystem::is_empty(output.path, missing) && !missing;
  return exists && isChosen ? output.path.string() + " exists" : "";
}

}  // namespace

Path saveTemporary(const Dataset& dataset, const Path& folder) {
  if (folder.empty()) {
    throw InputError("there is no temporary folder for the tensors; set TMPDIR");
  }
  const Path path =
      folder / pathOf(qtText(dataset.title).right(100).replace('/', '_') + ".safetensors");
  saveDump(dataset, path);
  return path;
}

FileActions::FileActions(QWidget& window, Explorer& explorer, StudyHistory& history,
                         RunKeeper& runs)
    : window_(&window), explorer_(&explorer), history_(&history), runs_(&runs) {
  for (const auto signal : {&RunKeeper::pathChanged, &RunKeeper::logChanged}) {
    connect(runs_, signal, this, [this] {
      if (!runs_->log()->runs.empty() || runs_->isNamed() ||
          (lastStudy().empty() && !runs_->path().empty())) {
        setPreference("study", qtPath(runs_->path()));
      }
    });
  }
  for (const JobTracker* jobs : {&openJobs_, &writeJobs_}) {
    connect(jobs, &JobTracker::changed, this, &FileActions::activityChanged);
    connect(jobs, &JobTracker::failed, this, &FileActions::failed);
  }
  connect(&writeJobs_, &JobTracker::finished, this, [this] {
    const std::function<void()> next = std::exchange(afterSaving_, nullptr);
    if (next && history_->isClean()) {
      next();
    }
  });
  // A writer changes a file many times; reloading waits until it has been quiet for a while.
  reloadTimer_.setSingleShot(true);
  reloadTimer_.setInterval(700);
  connect(&watcher_, &QFileSystemWatcher::fileChanged, &reloadTimer_, qOverload<>(&QTimer::start));
  connect(&reloadTimer_, &QTimer::timeout, this, [this] {
    watchSources();
    if (!openJobs_.isBusy()) {
      reload();
    }
  });
}

QStringList FileActions::recentPaths() {
  return preference(kRecentKey).toStringList();
}

Path FileActions::lastStudy() {
  const QString path = preference("study").toString();
  return QFileInfo::exists(path) ? pathOf(path) : Path();
}

FileActions::Prepared FileActions::prepare(const Sources& sources, const Job& job) const {
  Prepared prepared;
  if (sources.paths.size() == 1 && studyVersionOf(sources.paths.front())) {
    RunLog log = StudyFile(sources.paths.front()).log();
    log.checkSources(job);
    prepared.log = std::make_shared<const RunLog>(std::move(log));
    if (!StudyFile(sources.paths.front()).hasTensors()) {
      return prepared;
    }
  }
  prepared.document = openDocument(sources, job, openSampleOrDataset);
  std::shared_ptr<Workspace>& workspace = prepared.document.workspace;
  // Sorting the names now spares the tree from doing it on the GUI thread.
  workspace->byName();
  workspace = freedInBackground(workspace);
  for (const Preparation& preparation : preparations_) {
    prepared.onAdopted.push_back(preparation(workspace->dataset()));
  }
  return prepared;
}

void FileActions::open(const Sources& sources, Asker asker) {
  const auto takes = [&sources](const auto& opener) { return opener(sources.paths); };
  if (asker == Asker::User && sources.reading == ReadOptions() &&
      std::ranges::any_of(openers_, takes)) {
    rememberPath(sources.paths.front());
    return;
  }
  attempted_ = sources;
  openJobs_.start([=, this](const Job& job, const JobTracker::Deliver& deliver) {
    deliver([=, this, prepared = prepare(sources, job)] {
      const auto show = [=, this] { openPrepared(sources, prepared, asker); };
      // Plain tensors open under the recipe in use, which loses nothing.
      const bool keepsRecipe =
          !prepared.document.workspace ||
          (prepared.document.studyPath.empty() && explorer_->document().studyPath.empty());
      if ((!prepared.log || mayLeaveRuns()) && (keepsRecipe || mayLeave(show))) {
        show();
      }
    });
  });
}

void FileActions::openPrepared(const Sources& sources, const Prepared& prepared, Asker asker) {
  const Path& first = sources.paths.front();
  if (sources.paths.size() == 1 && !RunKeeper::isAutomatic(first) && !isBuiltIn(first) &&
      first != temporaryFile_ && !sources.reading.raw) {
    rememberPath(first);
  }
  if (prepared.log) {
    explorer_->setStudyPath({});
    runs_->open(first, prepared.log);
  }
  if (prepared.document.workspace) {
    adopt(prepared, false);
  }
  if (prepared.document.workspace && asker == Asker::User) {
    emit openedByUser();
  }
  if (prepared.log) {
    emit studyOpened();
  }
}

void FileActions::openTemporary(const Path& path) {
  temporaryFile_ = path;
  open({{path}});
}

Path FileActions::temporaryFolder() {
  try {
    return (temporaryFolder_ ? *temporaryFolder_ : temporaryFolder_.emplace()).path();
  } catch (const InputError&) {
    return {};
  }
}

void FileActions::openFiles() {
  const Sources sources{askForFiles(*window_, "Open tensors or a study", lastFolder())};
  if (!sources.paths.empty()) {
    open(sources);
  }
}

void FileActions::openFolder() {
  if (const Path folder = askForFolder(*window_, "Open a folder", lastFolder()); !folder.empty()) {
    open({.paths = {folder}});
  }
}

void FileActions::openRaw() {
  Sources sources{askForFiles(*window_, "Open raw bytes", lastFolder())};
  if (!sources.paths.empty()) {
    sources.reading.raw = askForRawLayout(window_, sources.paths.front());
  }
  if (sources.reading.raw) {
    open(sources);
  }
}

void FileActions::reload() {
  openJobs_.start(
      [this, sources = explorer_->document().sources](const Job& job, const auto& deliver) {
        deliver([this, prepared = prepare(sources, job)] { adopt(prepared, true); });
      });
}

void FileActions::reopen(const std::function<void(ReadOptions&)>& change) {
  if (attempted_.paths.empty()) {
    emit failed("Open a file first, then choose how to read its codes.");
    return;
  }
  Sources sources = attempted_;
  change(sources.reading);
  open(sources);
}

bool FileActions::showsStored() const {
  return explorer_->document().sources.reading.asStored;
}

void FileActions::adopt(const Prepared& prepared, bool reloading) {
  Document document = prepared.document;
  const Document& before = explorer_->document();
  if (reloading) {
    document.studyPath = before.studyPath;
    document.selectedTensor = before.selectedTensor;
  }
  if (reloading || document.studyPath.empty()) {
    document.study = before.study;
  } else {
    history_->clear();
  }
  const bool carriedOver = !reloading && document.studyPath.empty();
  explorer_->setDocument(std::move(document), reloading);
  if (carriedOver) {
    Study study = explorer_->study();
    study.recipe = withoutUnusedOverrides(study.recipe, explorer_->document().workspace->dataset());
    history_->change(study, "removing other tensors' settings");
  }
  watchSources();
  for (const std::function<void()>& action : prepared.onAdopted) {
    action();
  }
  emit opened();
  if (reloading) {
    emit done("Reloaded");
  }
}

void FileActions::watchSources() {
  constexpr std::size_t kMostWatched = 256;
  if (!watcher_.files().isEmpty()) {
    watcher_.removePaths(watcher_.files());
  }
  const std::vector<SourceFile>& files = explorer_->document().workspace->dataset().files;
  for (const SourceFile& file : std::span(files).first(std::min(files.size(), kMostWatched))) {
    watcher_.addPath(qtPath(file.path));
  }
}

void FileActions::askWhereToSave(const SaveQuestion& question, const OnChosen& onChosen) {
  if (writeJobs_.isBusy()) {
    emit failed(writing_ + " is still being written. Wait for it, or cancel it.");
    return;
  }
  const NewFile file = askForNewFile(*window_, question.title, preference("output").toString(),
                                     question.filters, question.name);
  if (!file.path.empty()) {
    setPreference("output", qtPath(file.path.parent_path()));
    checkThenSave(file, question.kind, onChosen, true);
  }
}

void FileActions::checkThenSave(const NewFile& file, OutputKind kind, const OnChosen& onChosen,
                                bool isChosen) {
  OutputGuard guard{inputsOfWindow_()};
  if (kind != OutputKind::Study) {
    guard.inputs.push_back(runs_->path());
  }
  afterSaving_ = nullptr;
  // A new file is checked at once. One that exists has to be read, which can take long.
  if (std::error_code ignored; !std::filesystem::exists(file.path, ignored)) {
    try {
      guard.check({file.path, kind});
      onChosen(file);
    } catch (const InputError& error) {
      emit failed(qtText(error.what()));
    }
    return;
  }
  startWriting(file.path, [=, this](const Job& job, const JobTracker::Deliver& deliver) {
    const std::string loss = lossFromWriting({file.path, kind}, guard, isChosen);
    // The tracker stays busy while the question is open, so that nothing takes the save as
    // finished.
    JobTracker::deliverAndWait(job, deliver, [=, this] {
      if (loss.empty() || confirmReplacing(*window_, qtText(loss))) {
        onChosen(file);
      }
    });
  });
}

void FileActions::startWriting(const Path& path, JobTracker::Work work) {
  writing_ = qtText(path.filename());
  writeJobs_.start(std::move(work));
}

void FileActions::startNewStudy() {
  if (mayLeaveRuns()) {
    explorer_->setStudyPath({});
    runs_->open({}, std::make_shared<const RunLog>());
  }
}

// Tensors that did not come with the study would replace its own, so they need a file chosen.
void FileActions::saveStudy() {
  const Path& path =
      explorer_->document().workspace ? explorer_->document().studyPath : runs_->path();
  if (path.empty() || !runs_->isNamed() || writeJobs_.isBusy()) {
    saveStudyAs();
    return;
  }
  checkThenSave(
      {path}, OutputKind::Study, [this](const NewFile& file) { writeStudy(file.path); }, false);
}

void FileActions::saveStudyAs() {
  askWhereToSave({"Save the study", "Studies (*.taper)", "study", OutputKind::Study},
                 [this](const NewFile& file) { writeStudy(file.path); });
}

void FileActions::writeStudy(const Path& path) {
  startWriting(path, [=, this, document = explorer_->document()](const Job& job,
                                                                 const auto& deliver) {
    if (document.workspace) {
      taper::saveStudy(document, path, job);
    }
    deliver([=, this] {
      explorer_->setStudyPath(
          document.workspace && explorer_->document().sources == document.sources ? path : Path());
      if (explorer_->study() == document.study) {
        history_->setClean();
      }
      rememberPath(path);
      runs_->saveAs(path);
    });
  });
}

bool FileActions::mayLeave(std::function<void()> afterSaving) {
  if (history_->isClean()) {
    return true;
  }
  const auto answer = QMessageBox::question(
      window_, "Taper", "Save your changes as a study first?",
      QMessageBox::Save | QMessageBox::Discard | QMessageBox::Cancel, QMessageBox::Save);
  if (answer == QMessageBox::Save) {
    saveStudy();
    afterSaving_ = writeJobs_.isBusy() ? std::move(afterSaving) : nullptr;
  }
  return answer == QMessageBox::Discard;
}

bool FileActions::mayLeaveRuns() const {
  return !runs_->isBehind() ||
         QMessageBox::question(
             window_, "Taper", "Some runs or recipes could not be saved. Go on without them?",
             QMessageBox::Yes | QMessageBox::No, QMessageBox::No) == QMessageBox::Yes;
}

bool FileActions::confirmDroppingWrite() const {
  return QMessageBox::question(window_, "Taper",
                               "A file is still being written. Quit without it?") ==
         QMessageBox::Yes;
}

bool FileActions::confirmClose() {
  return (!writeJobs_.isBusy() || confirmDroppingWrite()) && mayLeaveRuns() &&
         mayLeave([this] { window_->close(); });
}

void FileActions::loadRecipe() {
  const Path path = askForFile(*window_, "Load a recipe", preference("output").toString(),
                               QString(kRecipeFilter) + ";;All files (*)");
  try {
    if (!path.empty()) {
      history_->change({taper::loadRecipe(path), explorer_->study().rivals}, "recipe");
    }
  } catch (const InputError& error) {
    emit failed(qtText(error.what()));
  }
}

void FileActions::saveRecipe() {
  saveRecipeAs(explorer_->study().recipe);
}

void FileActions::saveRecipeAs(const Recipe& recipe) {
  const auto save = [=, this](const NewFile& file) {
    startWriting(file.path, [=, this](const Job&, const auto& deliver) {
      taper::saveRecipe(recipe, file.path);
      deliver([=, this] { emit done("Saved " + qtText(file.path)); });
    });
  };
  askWhereToSave({"Save the recipe", kRecipeFilter, "recipe", OutputKind::Recipe}, save);
}

QString FileActions::activity() const {
  if (openJobs_.isBusy()) {
    return "Opening";
  }
  return writeJobs_.isBusy() ? "Writing " + writing_ : QString();
}

double FileActions::progress() const {
  return (openJobs_.isBusy() ? openJobs_ : writeJobs_).progress();
}

void FileActions::cancel() {
  (openJobs_.isBusy() ? openJobs_ : writeJobs_).cancel();
}

}  // namespace taper
