#include "app/gui/file_actions.h"

#include <QFileInfo>
#include <QMessageBox>
#include <utility>

#include "app/gui/freed_in_background.h"
#include "engine/report/sections.h"
#include "engine/scaling/recipe_edit.h"
#include "engine/scaling/recipe_file.h"
#include "engine/training/dumps.h"
#include "kernels/input_error.h"
#include "widgets/file_dialogs.h"
#include "widgets/preferences.h"
#include "widgets/qt_text.h"
#include "widgets/raw_dialog.h"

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

Document openForWindow(const Sources& sources, const Job& job) {
  Document document = openDocument(sources, job);
  // Here, or the tree and the FFN page would work them out on the GUI thread.
  document.workspace->byName();
  document.workspace->blocks();
  document.workspace = freedInBackground(document.workspace);
  return document;
}

}  // namespace

Path savePassing(const Dataset& dataset, const Path& folder) {
  if (folder.empty()) {
    throw InputError("there is no temporary folder for the tensors; set TMPDIR");
  }
  const Path path =
      folder / pathOf(qtText(dataset.title).right(100).replace('/', '_') + ".safetensors");
  saveDump(dataset, path);
  return path;
}

FileActions::FileActions(QWidget& window, Explorer& explorer, StudyHistory& history)
    : window_(&window), explorer_(&explorer), history_(&history) {
  for (const JobLane* lane : {&openLane_, &writeLane_}) {
    connect(lane, &JobLane::changed, this, &FileActions::activityChanged);
    connect(lane, &JobLane::failed, this, &FileActions::failed);
  }
  connect(&writeLane_, &JobLane::finished, this, [this] {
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
    if (!openLane_.isBusy()) {
      reload();
    }
  });
}

QStringList FileActions::recentPaths() {
  return preference(kRecentKey).toStringList();
}

void FileActions::open(const Sources& sources) {
  attempted_ = sources;
  openLane_.start([this, sources](const Job& job, const JobLane::Deliver& deliver) {
    deliver([this, sources, document = openForWindow(sources, job)] {
      const auto show = [=, this] {
        if (sources.paths.size() == 1 && !isBuiltIn(sources.paths.front()) &&
            sources.paths.front() != passing_ && !sources.reading.raw) {
          rememberPath(sources.paths.front());
        }
        adopt(document, false);
      };
      // Plain tensors open under the recipe in use, which loses nothing.
      const bool noStudy = document.studyPath.empty() && explorer_->document().studyPath.empty();
      if (noStudy || mayLeave(show)) {
        show();
      }
    });
  });
}

void FileActions::openPassing(const Path& path) {
  passing_ = path;
  open({{path}});
}

Path FileActions::passingFolder() {
  if (!passingFolder_ || !passingFolder_->isValid()) {
    passingFolder_.emplace();
  }
  return passingFolder_->isValid() ? pathOf(passingFolder_->path()) : Path();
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
  openLane_.start(
      [this, sources = explorer_->document().sources](const Job& job, const auto& deliver) {
        deliver([this, document = openForWindow(sources, job)] { adopt(document, true); });
      });
}

void FileActions::reopenAs(const Format* format) {
  if (attempted_.paths.empty()) {
    emit failed("Open a file first, then choose how to read its codes.");
    return;
  }
  open({attempted_.paths, {format, attempted_.reading.raw}});
}

void FileActions::adopt(Document document, bool reloading) {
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
    study.recipe = withoutIdleOverrides(study.recipe, explorer_->document().workspace->dataset());
    history_->change(study, "removing other tensors' settings");
  }
  watchSources();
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

Path FileActions::askWhereToSave(const QString& title, const QString& filters, const QString& name,
                                 QString* chosenFilter) {
  if (writeLane_.isBusy()) {
    emit failed(writing_ + " is still being written. Wait for it, or cancel it.");
    return {};
  }
  const auto [path, filter] =
      askForNewFile(*window_, title, preference("output").toString(), filters, name);
  if (path.empty()) {
    return {};
  }
  if (chosenFilter != nullptr) {
    *chosenFilter = filter;
  }
  setPreference("output", qtPath(path.parent_path()));
  try {
    protectInputs(explorer_->document().workspace->dataset(), path);
  } catch (const InputError& error) {
    emit failed(qtText(error.what()));
    return {};
  }
  return path;
}

void FileActions::startWriting(const Path& path, JobLane::Work work) {
  if (path.empty()) {
    return;
  }
  writing_ = qtPath(path.filename());
  afterSaving_ = nullptr;
  writeLane_.start(std::move(work));
}

void FileActions::saveStudy() {
  const Path& path = explorer_->document().studyPath;
  path.empty() || writeLane_.isBusy() ? saveStudyAs() : writeStudy(path);
}

void FileActions::saveStudyAs() {
  writeStudy(askWhereToSave("Save the study", "Studies (*.taper)", "study"));
}

void FileActions::writeStudy(const Path& path) {
  startWriting(path,
               [=, this, document = explorer_->document()](const Job& job, const auto& deliver) {
                 taper::saveStudy(document, path, job);
                 deliver([=, this] {
                   if (explorer_->document().sources == document.sources) {
                     explorer_->setStudyPath(path);
                   }
                   if (explorer_->study() == document.study) {
                     history_->setClean();
                   }
                   rememberPath(path);
                   emit done("Saved " + qtPath(path));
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
    afterSaving_ = writeLane_.isBusy() ? std::move(afterSaving) : nullptr;
  }
  return answer == QMessageBox::Discard;
}

bool FileActions::confirmClose() {
  if (writeLane_.isBusy() &&
      QMessageBox::question(window_, "Taper", "A file is still being written. Quit without it?") !=
          QMessageBox::Yes) {
    return false;
  }
  return mayLeave([this] { window_->close(); });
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
  saveRecipeAs(explorer_->study().recipe, [] {});
}

void FileActions::saveRecipeAs(const Recipe& recipe, const std::function<void()>& onSaved) {
  const Path path = askWhereToSave("Save the recipe", kRecipeFilter, "recipe");
  startWriting(path, [=, this](const Job&, const auto& deliver) {
    taper::saveRecipe(recipe, path);
    deliver([=, this] {
      onSaved();
      emit done("Saved " + qtPath(path));
    });
  });
}

std::vector<SectionMaker> FileActions::sections() const {
  if (!explorer_->document().workspace) {
    return {};
  }
  std::vector<std::string> patterns;
  if (!explorer_->filter().empty()) {
    patterns.push_back(patternOfFilter(explorer_->filter()));
  }
  return {std::bind_front(tensorsSection, explorer_->document(), patterns)};
}

QString FileActions::activity() const {
  if (openLane_.isBusy()) {
    return "Opening";
  }
  return writeLane_.isBusy() ? "Writing " + writing_ : QString();
}

double FileActions::progress() const {
  return (openLane_.isBusy() ? openLane_ : writeLane_).progress();
}

void FileActions::cancel() {
  (openLane_.isBusy() ? openLane_ : writeLane_).cancel();
}

}  // namespace taper
