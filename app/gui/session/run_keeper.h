#pragma once

#include <QThreadPool>

#include "app/gui/jobs/activity.h"
#include "engine/study/study_file.h"
#include "widgets/recipe/recipe_shelf.h"

namespace taper {

/// Holds the study's runs, and writes every change of them or of the shelf to the study's file at
/// once. Until the user names a file, it has one of its own among the settings. Unlike other jobs,
/// these are never dropped: they run in order, and the window waits for them when it closes.
class RunKeeper : public Activity {
  Q_OBJECT

public:
  explicit RunKeeper(RecipeShelf& shelf);

  /// Whether a study is one that a window has made for itself.
  static bool isAutomatic(const Path& path);

  const std::shared_ptr<const RunLog>& log() const { return log_; }

  /// Returns the study's file, which is empty until there is something to keep.
  const Path& path() const { return path_; }
  bool isNamed() const { return !path_.empty() && !isAutomatic(path_); }

  /// Whether the file lacks some changes, because it could not be written.
  bool isBehind() const { return isBehind_; }

  void add(SectionMaker make, FileTime started = FileTime::clock::now());
  void pin(const std::optional<RunRow>& row);
  void remove(const std::string& run);

  /// Reads the file again, for runs that commands have added, and for sources that have changed.
  void refresh();

  /// Goes on in another study, or with an empty path, in a new one.
  void open(const Path& path, std::shared_ptr<const RunLog> log);

  /// Adds all runs and recipes to the study at `path`, takes out of it those that were deleted
  /// since `open`, and goes on there.
  void saveAs(const Path& path);

  bool isBusy() const override { return pending_ > 0; }

signals:
  void logChanged();
  /// Signals that the study has a file, or another one.
  void pathChanged();

private:
  /// What the background thread knows.
  struct Held {
    RunLog log;
    std::vector<LogChange> unwritten;
    FileStamp seen;  ///< Of the file when it was last read, so that it is not read for nothing.
    RunLog deleted;  ///< What the user has taken out of the log, which another file may still hold.

    void apply(const LogChange& change);
    void mergeInto(const Path& path);
  };

  void setPath(const Path& path);
  void enqueue(std::function<void(Held&)> task);
  void change(const std::function<LogChange()>& prepare);
  void keepShelf();

  RecipeShelf* shelf_;
  std::vector<Recipe> shelved_;  ///< The shelf as the study last had it.
  Path path_;
  std::shared_ptr<const RunLog> log_ = std::make_shared<const RunLog>();
  std::shared_ptr<Held> held_ = std::make_shared<Held>();
  int pending_ = 0;
  bool isBehind_ = false;
  QThreadPool thread_;
};

}  // namespace taper
