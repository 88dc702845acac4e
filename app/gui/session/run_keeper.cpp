#include "app/gui/session/run_keeper.h"

#include <QDir>
#include <QFileInfo>
#include <QSettings>
#include <QUuid>

#include "engine/present/text.h"
#include "widgets/style/qt_text.h"

namespace taper {
namespace {

/// This asks only once, since making a QSettings waits for any write of the preferences.
const Path& automaticStudyFolder() {
  static const Path kFolder = pathOf(QFileInfo(QSettings().fileName()).path()) / "studies";
  return kFolder;
}

/// Adds to `log` the runs and recipes of `other` that it lacks.
void mergeLogs(RunLog& log, const RunLog& other) {
  for (const StudyRun& run : other.runs) {
    if (log.find(run.id) == nullptr) {
      log.runs.push_back(run);
    }
  }
  for (const Recipe& recipe : other.shelf) {
    if (std::ranges::count(log.shelf, recipe) == 0) {
      log.shelf.push_back(recipe);
    }
  }
  log.baseline = other.baseline ? other.baseline : log.baseline;
}

}  // namespace

void RunKeeper::Held::apply(const LogChange& change) {
  const RunLog before = log;
  change(log);
  for (const StudyRun& run : before.runs) {
    if (log.find(run.id) == nullptr) {
      deleted.runs.push_back({.id = run.id});
    }
  }
  for (const Recipe& recipe : before.shelf) {
    if (std::ranges::count(log.shelf, recipe) == 0) {
      deleted.shelf.push_back(recipe);
    }
  }
  if (before.baseline && !log.baseline) {
    deleted.baseline = before.baseline;
  }
}

// Whatever was deleted and has since been put back is in `log`, and so is merged in again.
void RunKeeper::Held::mergeInto(const Path& path) {
  const auto merge = [this](RunLog& other) {
    std::erase_if(other.runs,
                  [this](const StudyRun& run) { return deleted.find(run.id) != nullptr; });
    std::erase_if(other.shelf, [this](const Recipe& recipe) {
      return std::ranges::count(deleted.shelf, recipe) > 0;
    });
    if (other.baseline == deleted.baseline) {
      other.baseline.reset();
    }
    mergeLogs(other, log);
  };
  log = updateStudy(path, merge, {});
}

RunKeeper::RunKeeper(RecipeShelf& shelf) : shelf_(&shelf) {
  thread_.setMaxThreadCount(1);
  connect(shelf_, &RecipeShelf::changed, this, &RunKeeper::keepShelf);
}

bool RunKeeper::isAutomatic(const Path& path) {
  return path.parent_path() == automaticStudyFolder();
}

void RunKeeper::setPath(const Path& path) {
  path_ = path;
  emit pathChanged();
}

void RunKeeper::enqueue(std::function<void(Held&)> task) {
  ++pending_;
  thread_.start([this, held = held_, task = std::move(task)] {
    QString failure;
    try {
      task(*held);
    } catch (const std::exception& error) {
      failure = qtText(error.what());
    }
    held->log.checkSources({});
    const auto log = std::make_shared<const RunLog>(held->log);
    QMetaObject::invokeMethod(this, [=, this, isBehind = !held->unwritten.empty()] {
      --pending_;
      if (held == held_) {
        log_ = log;
        isBehind_ = isBehind;
        emit logChanged();
      }
      if (!failure.isEmpty()) {
        emit failed(failure + (isBehind
                                   ? ". The runs are only in this window; save the study elsewhere."
                                   : ""));
      }
    });
  });
}

// The change is made to the file as it is then, which a command may have added to.
void RunKeeper::change(const std::function<LogChange()>& prepare) {
  if (path_.empty()) {
    const std::string mark = QUuid::createUuid().toString(QUuid::Id128).left(4).toStdString();
    setPath(automaticStudyFolder() / (localTimeText("%F-%H%M%S-") + mark + ".taper"));
  }
  enqueue([prepare, path = path_](Held& held) {
    held.unwritten.push_back(prepare());
    held.apply(held.unwritten.back());
    if (isAutomatic(path)) {
      std::filesystem::create_directories(path.parent_path());
    }
    const bool exists = std::filesystem::exists(path);
    if (exists && !isStudyFile(path)) {
      refuse(path, "is no longer a study");
    }
    const auto catchUp = [&](RunLog& log) {
      for (const LogChange& own : held.unwritten) {
        own(log);
      }
      log = exists ? std::move(log) : held.log;
    };
    held.log = updateStudy(path, catchUp, {});
    held.unwritten.clear();
  });
}

void RunKeeper::add(SectionMaker make, FileTime started) {
  change([make = std::move(make), started] {
    return [run = runOf(make({}), started, {})](RunLog& log) { log.runs.push_back(run); };
  });
}

void RunKeeper::pin(const std::optional<RunRow>& row) {
  change([row] { return [row](RunLog& log) { log.baseline = row; }; });
}

void RunKeeper::remove(const std::string& run) {
  change([run] {
    return [run](RunLog& log) {
      std::erase_if(log.runs, [&run](const StudyRun& own) { return own.id == run; });
    };
  });
}

void RunKeeper::keepShelf() {
  const std::vector<Recipe> before = std::exchange(shelved_, shelf_->ownRecipes());
  if (before != shelved_) {
    change([before, now = shelved_] {
      return [=](RunLog& log) {
        std::erase_if(log.shelf,
                      [&](const Recipe& own) { return std::ranges::count(before, own) > 0; });
        mergeLogs(log, {.shelf = now});
      };
    });
  }
}

void RunKeeper::refresh() {
  enqueue([path = path_](Held& held) {
    if (!held.unwritten.empty() || !std::filesystem::exists(path)) {
      return;
    }
    if (const FileStamp now = File::open(path).stamp(); std::exchange(held.seen, now) != now) {
      held.log = StudyFile(path).log();
    }
  });
}

void RunKeeper::open(const Path& path, std::shared_ptr<const RunLog> log) {
  log_ = std::move(log);
  held_ = std::make_shared<Held>(Held{*log_});
  isBehind_ = false;
  setPath(path.empty() ? path : std::filesystem::absolute(path));
  shelved_ = log_->shelf;
  shelf_->setOwnRecipes(log_->shelf);
  emit logChanged();
}

void RunKeeper::saveAs(const Path& path) {
  enqueue([=, this, before = path_](Held& held) {
    held.mergeInto(path);
    held.unwritten.clear();
    QMetaObject::invokeMethod(this, [=, this] {
      emit done("Saved " + qtText(path));
      if (path_ != before || isSameFile(path, before)) {
        return;
      }
      setPath(std::filesystem::absolute(path));
      // Changes that were made in the meantime went to the earlier file.
      enqueue([=, isBehind = pending_ > 1](Held& later) {
        if (isBehind) {
          later.mergeInto(path);
        }
        if (isAutomatic(before)) {
          std::filesystem::remove(before);
        }
      });
    });
  });
}

}  // namespace taper
