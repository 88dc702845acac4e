#pragma once

#include <QFileSystemWatcher>
#include <QTimer>

#include "app/gui/jobs/activity.h"
#include "app/gui/session/run_keeper.h"
#include "app/gui/session/study_history.h"
#include "datasets/io/temporary_folder.h"
#include "engine/output/output_guard.h"
#include "widgets/controls/file_dialogs.h"

namespace taper {

/// Writes tensors from memory to a file named after their title, so that they can be opened like
/// any other, and returns its path. Throws InputError if that fails or `folder` is empty.
Path saveTemporary(const Dataset& dataset, const Path& folder);

/// Opens and saves files. Each action asks for its file, then works in the background.
class FileActions : public Activity {
  Q_OBJECT

public:
  FileActions(QWidget& window, Explorer& explorer, StudyHistory& history, RunKeeper& runs);

  /// What the user asks for is brought forward. What the window opens for itself is not.
  enum class Asker : std::uint8_t { User, Window };

  /// Opens files in the background. Tensors keep the recipe in use, and a study brings its own.
  void open(const Sources& sources, Asker asker = Asker::User);
  /// Opens a file that is deleted when the window closes, and keeps it out of the recent files.
  void openTemporary(const Path& path);
  /// Returns the window's folder for temporary files, or an empty path if none can be made.
  Path temporaryFolder();
  void openFiles();
  void openFolder();
  void openRaw();
  void reload();
  /// Opens the last attempted files again, after `change` has edited how they are read.
  void reopen(const std::function<void(ReadOptions&)>& change);
  bool showsStored() const;

  /// A preparation runs in the background on each dataset that is being opened. What it returns
  /// runs on the GUI thread, once the explorer has that dataset.
  using Preparation = std::function<std::function<void()>(const Dataset&)>;
  void addPreparation(Preparation preparation) { preparations_.push_back(std::move(preparation)); }

  void startNewStudy();
  void saveStudy();
  void saveStudyAs();
  void loadRecipe();
  void saveRecipe();
  void saveRecipeAs(const Recipe& recipe);

  /// Describes a save dialog. The first three members are passed on to `askForNewFile`.
  struct SaveQuestion {
    QString title;
    QString filters;
    QString name;
    OutputKind kind = OutputKind::Presentation;
  };
  using OnChosen = std::function<void(const NewFile&)>;
  /// Asks for a path, checks it (in the background if it exists), and asks before anything is
  /// replaced. `onChosen` is not called if the user cancels, or if the file is an input.
  void askWhereToSave(const SaveQuestion& question, const OnChosen& onChosen);
  /// Sets the function that lists the inputs of all the pages, which no output may replace.
  void setInputsOfWindow(std::function<std::vector<Path>()> inputs) {
    inputsOfWindow_ = std::move(inputs);
  }
  void startWriting(const Path& path, JobTracker::Work work);

  /// Returns true if closing would lose nothing, or if the user agrees to lose it.
  bool confirmClose();
  bool confirmDroppingWrite() const;

  bool isBusy() const override { return !activity().isEmpty(); }
  QString activity() const override;
  double progress() const override;
  void cancel() override;

  static QStringList recentPaths();

  /// Returns the study that was last in use, or nothing if that is gone.
  static Path lastStudy();

  /// Lets a page take files that are not for the explorer. An opener returns whether it took them.
  using Opener = std::function<bool(const std::vector<Path>&)>;
  void addOpener(Opener opener) { openers_.push_back(std::move(opener)); }

signals:
  /// The explorer has new tensors, or has read its files again.
  void opened();
  void openedByUser();
  /// A study's runs have been opened. This follows the two signals above, if it has tensors.
  void studyOpened();

private:
  struct Prepared {
    Document document;
    std::vector<std::function<void()>> onAdopted;
    std::shared_ptr<const RunLog> log;  ///< Set for a study, whose document may have no tensors.
  };

  Prepared prepare(const Sources& sources, const Job& job) const;
  /// Returns true if there are no unsaved changes, or the user discards them. If the user saves
  /// them, it returns false, and `afterSaving` runs once they are saved.
  bool mayLeave(std::function<void()> afterSaving);
  /// Returns true if no run would be lost, or if the user agrees to lose them.
  bool mayLeaveRuns() const;
  void openPrepared(const Sources& sources, const Prepared& prepared, Asker asker);
  void adopt(const Prepared& prepared, bool reloading);
  void watchSources();

  void writeStudy(const Path& path);
  /// `isChosen` is true if the user has just picked the file, and false for the open study's own.
  void checkThenSave(const NewFile& file, OutputKind kind, const OnChosen& onChosen, bool isChosen);

  QWidget* window_;
  Explorer* explorer_;
  StudyHistory* history_;
  RunKeeper* runs_;
  std::vector<Preparation> preparations_;
  std::vector<Opener> openers_;
  Sources attempted_;
  std::function<std::vector<Path>()> inputsOfWindow_;
  std::optional<TemporaryFolder> temporaryFolder_;
  Path temporaryFile_;
  QString writing_;
  std::function<void()> afterSaving_;
  QFileSystemWatcher watcher_;
  QTimer reloadTimer_;
  JobTracker openJobs_;
  JobTracker writeJobs_;
};

}  // namespace taper
