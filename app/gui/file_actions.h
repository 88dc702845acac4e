#pragma once

#include <QFileSystemWatcher>
#include <QTemporaryDir>
#include <QTimer>

#include "app/gui/runner.h"
#include "app/gui/study_history.h"
#include "engine/charts/chart_catalog.h"

namespace taper {

class TensorsPage;

/// Writes tensors from memory under their title, so that all that works on files works on them.
/// Throws InputError, also for no folder.
Path savePassing(const Dataset& dataset, const Path& folder);

/// Opening, saving and exporting. Each asks for its file, then works in the background.
class FileActions : public Runner {
  Q_OBJECT

public:
  FileActions(QWidget& window, Explorer& explorer, StudyHistory& history, TensorsPage& page);

  /// Tensor files are opened under the recipe in use; a study brings its own.
  void open(const Sources& sources);
  /// The same for a file that is gone when the window closes, and so is no recent one.
  void openPassing(const Path& path);
  /// For such files. Empty if none can be made.
  Path passingFolder();
  void openFiles();
  void openFolder();
  void openRaw();
  void reload();
  /// Opens what was tried last again, reading untyped codes as `format`, which may be null.
  void reopenAs(const Format* format);

  void saveStudy();
  void saveStudyAs();
  void loadRecipe();
  void saveRecipe();
  void exportChart(ChartKind kind);
  /// A chart that is already worked out. `name` is offered as the file's.
  void exportReadyChart(const Chart& chart, const QString& name);
  void exportTensors();

  /// Empty if the user cancels, or if the file is one that must not be replaced.
  Path askWhereToSave(const QString& title, const QString& filters, const QString& name,
                      QString* chosenFilter = nullptr);

  /// Whether nothing would be lost by closing, or the user lets it go.
  bool confirmClose();

  bool isBusy() const override { return !activity().isEmpty(); }
  QString activity() const override;
  double progress() const override;
  void cancel() override;

  static QStringList recentPaths();

signals:
  void opened();

private:
  /// Whether there are no unsaved changes, or the user lets them go. If the user saves them, the
  /// answer is no, and `afterSaving` runs once they are saved.
  bool mayLeave(std::function<void()> afterSaving);
  Sources askForFiles(const QString& title);
  void adopt(Document document, bool reloading);
  void watchSources();

  void writeStudy(const Path& path);
  void writeChart(const std::string& title, const QString& name,
                  std::function<Chart(const Job&)> make);
  void startWriting(const Path& path, JobLane::Work work);

  QWidget* window_;
  Explorer* explorer_;
  StudyHistory* history_;
  TensorsPage* page_;
  Sources attempted_;
  std::optional<QTemporaryDir> passingFolder_;
  Path passing_;
  QString writing_;
  std::function<void()> afterSaving_;
  QFileSystemWatcher watcher_;
  QTimer reloadTimer_;
  JobLane openLane_;
  JobLane writeLane_;
};

}  // namespace taper
