#include "app/gui/file_actions.h"

#include <QFileDialog>
#include <QMessageBox>
#include <QRegularExpression>
#include <QSettings>

#include "engine/cast.h"
#include "engine/scaling/recipe_file.h"
#include "kernels/input_error.h"
#include "widgets/charts/chart_export.h"
#include "widgets/charts/chart_view.h"
#include "widgets/heat_map_panel.h"
#include "widgets/qt_text.h"
#include "widgets/tensors_page.h"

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
  QSettings().setValue(kRecentKey, recent.mid(0, kMostRecent));
}

QString lastFolder() {
  return QFileInfo(FileActions::recentPaths().value(0)).path();
}

/// The ".png" of "PNG image (*.png)".
QString suffixIn(const QString& filter) {
  return QRegularExpression(R"(\*(\.\w+))").match(filter).captured(1);
}

bool userDiscards(QWidget* window, const QString& situation) {
  return QMessageBox::question(window, "Taper", situation,
                               QMessageBox::Discard | QMessageBox::Cancel,
                               QMessageBox::Cancel) == QMessageBox::Discard;
}

}  // namespace

FileActions::FileActions(QWidget& window, Explorer& explorer, StudyHistory& history,
                         TensorsPage& page)
    : window_(&window), explorer_(&explorer), history_(&history), page_(&page) {
  for (const JobLane* lane : {&openLane_, &writeLane_}) {
    connect(lane, &JobLane::changed, this, &FileActions::activityChanged);
    connect(lane, &JobLane::failed, this, &FileActions::failed);
  }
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
  return QSettings().value(kRecentKey).toStringList();
}

void FileActions::open(const Sources& sources) {
  if (!confirmDiscard()) {
    return;
  }
  attempted_ = sources;
  openLane_.start([this, sources](const Job& job, const JobLane::Deliver& deliver) {
    deliver([this, sources, document = openDocument(sources, job)] {
      if (sources.paths.size() == 1 && sources.paths.front() != kSamplePath) {
        rememberPath(sources.paths.front());
      }
      adopt(document, false);
    });
  });
}

void FileActions::openFiles() {
  Sources sources;
  for (const QString& name :
       QFileDialog::getOpenFileNames(window_, "Open tensors or a study", lastFolder())) {
    sources.paths.push_back(pathOf(name));
  }
  if (!sources.paths.empty()) {
    open(sources);
  }
}

void FileActions::openFolder() {
  const QString name = QFileDialog::getExistingDirectory(window_, "Open a folder", lastFolder());
  if (!name.isEmpty()) {
    open({.paths = {pathOf(name)}});
  }
}

void FileActions::reload() {
  openLane_.start(
      [this, sources = explorer_->document().sources](const Job& job, const auto& deliver) {
        deliver([this, document = openDocument(sources, job)] { adopt(document, true); });
      });
}

void FileActions::reopenAs(const Format* format) {
  if (attempted_.paths.empty()) {
    emit failed("Open a file first, then choose how to read its codes.");
    return;
  }
  open({attempted_.paths, format});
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
  explorer_->setDocument(std::move(document), reloading);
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
  QFileDialog dialog(window_, title, QSettings().value("output").toString(), filters);
  dialog.setAcceptMode(QFileDialog::AcceptSave);
  dialog.setDefaultSuffix(suffixIn(filters));
  dialog.selectFile(name);
  connect(&dialog, &QFileDialog::filterSelected, this,
          [&dialog](const QString& filter) { dialog.setDefaultSuffix(suffixIn(filter)); });
  if (dialog.exec() != QDialog::Accepted) {
    return {};
  }
  if (chosenFilter != nullptr) {
    *chosenFilter = dialog.selectedNameFilter();
  }
  Path path = pathOf(dialog.selectedFiles().first());
  QSettings().setValue("output", qtPath(path.parent_path()));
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

bool FileActions::confirmDiscard() {
  return explorer_->document().studyPath.empty() || history_->isClean() ||
         userDiscards(window_, "The study has changes that are not saved.");
}

bool FileActions::confirmClose() {
  return writeLane_.isBusy() ? userDiscards(window_, "A file is still being written.")
                             : confirmDiscard();
}

void FileActions::loadRecipe() {
  const QString name =
      QFileDialog::getOpenFileName(window_, "Load a recipe", QSettings().value("output").toString(),
                                   QString(kRecipeFilter) + ";;All files (*)");
  try {
    if (!name.isEmpty()) {
      history_->change({taper::loadRecipe(pathOf(name)), explorer_->study().rivals}, "recipe");
    }
  } catch (const InputError& error) {
    emit failed(qtText(error.what()));
  }
}

void FileActions::saveRecipe() {
  const Path path = askWhereToSave("Save the recipe", kRecipeFilter, "recipe");
  startWriting(path,
               [=, this, recipe = explorer_->study().recipe](const Job&, const auto& deliver) {
                 taper::saveRecipe(recipe, path);
                 deliver([=, this] { emit done("Saved " + qtPath(path)); });
               });
}

void FileActions::exportChart(ChartKind kind) {
  if (kind >= ChartKind::Precision && !page_->hasDetail()) {
    emit failed("There is no chart to export yet. Select a tensor.");
    return;
  }
  ChartRequest request{kind, explorer_->request(), explorer_->selected().value_or(0)};
  if (kind >= ChartKind::ValueMap) {
    request.slice = page_->heatMap()->slice();
  }
  const std::optional<ChartZoom> zoom = request.slice ? std::nullopt : page_->viewOf(kind)->zoom();
  const std::shared_ptr<Workspace> workspace = explorer_->document().workspace;
  const Path path = askWhereToSave(
      "Export the chart", "PNG image (*.png);;SVG image (*.svg);;PDF (*.pdf);;CSV data (*.csv)",
      qtText(std::string(kChartKindNames.at(static_cast<std::size_t>(kind)))));
  startWriting(path, [=, this](const Job& job, const auto& deliver) {
    chartFileType(path);
    // Qt draws widgets only on the GUI thread.
    deliver([=, this, chart = zoomed(exactChart(*workspace, request, job), zoom)] {
      try {
        taper::exportChart(chart, path);
        emit done("Exported " + qtPath(path));
      } catch (const InputError& error) {
        emit failed(qtText(error.what()));
      }
    });
  });
}

void FileActions::exportTensors() {
  QString filter;
  const Path path = askWhereToSave("Export the quantized tensors",
                                   "Codes and scales (*.safetensors *.npz *.h5);;Rounded values as "
                                   "float32 (*.safetensors *.npz *.h5)",
                                   "quantized", &filter);
  const CastRequest request{explorer_->study().recipe, explorer_->request().tensors, path,
                            filter.startsWith("Rounded")};
  startWriting(path, [=, this, workspace = explorer_->document().workspace](const Job& job,
                                                                            const auto& deliver) {
    deliver([=, this, result = castTensors(*workspace, request, job)] {
      emit done(qtText("Exported " + countText(result.tensors.size(), "tensor") + " to " +
                       path.string()));
      if (!result.skipped.empty()) {
        emit failed(qtText("Left out " + countText(result.skipped.size(), "tensor") + ". " +
                           result.skipped.front().text()));
      }
    });
  });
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
