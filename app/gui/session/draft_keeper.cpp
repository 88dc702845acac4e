#include "app/gui/session/draft_keeper.h"

#include <QDir>
#include <QMessageBox>
#include <QPushButton>
#include <QSettings>
#include <QUuid>

#include "kernels/base/input_error.h"
#include "widgets/style/qt_text.h"

namespace taper {
namespace {

/// Returns the folder for drafts, which lies beside the settings file.
QDir draftFolder() {
  return {QFileInfo(QSettings().fileName()).path() + "/drafts"};
}

QMessageBox::ButtonRole askToRestore(QWidget& window, const Draft& draft) {
  const QString subject =
      draft.sources.paths.empty() ? "" : " on " + qtPath(draft.sources.paths.front());
  QMessageBox box(QMessageBox::Question, "Taper",
                  "Taper ended with unsaved changes to recipes" + subject + ".",
                  QMessageBox::Discard, &window);
  box.setTextFormat(Qt::PlainText);
  box.setDefaultButton(box.addButton("Restore", QMessageBox::AcceptRole));
  box.addButton("Ask next time", QMessageBox::RejectRole);
  box.exec();
  return box.buttonRole(box.clickedButton());
}

}  // namespace

DraftKeeper::DraftKeeper(Explorer& explorer, StudyHistory& history, FileActions& files,
                         RecipeShelf& shelf)
    : explorer_(&explorer),
      history_(&history),
      files_(&files),
      shelf_(&shelf),
      path_(draftFolder().filePath(QUuid::createUuid().toString(QUuid::Id128) + ".json")),
      lock_(path_ + ".lock") {
  draftFolder().mkpath(".");
  lock_.tryLock();
  timer_.setSingleShot(true);
  timer_.setInterval(500);
  connect(&timer_, &QTimer::timeout, this, &DraftKeeper::write);
  connect(history_, &QUndoStack::indexChanged, this, &DraftKeeper::writeSoon);
  connect(history_, &QUndoStack::cleanChanged, this, &DraftKeeper::writeSoon);
  connect(files_, &FileActions::opened, this, [this] {
    if (const std::optional<Draft> draft = std::exchange(waiting_, std::nullopt)) {
      history_->change(*draft->study, "restoring unsaved changes");
    }
    writeSoon();
  });
  // Opening a study replaces the shelf, so a draft's recipes are put there after that.
  connect(files_, &FileActions::studyOpened, this, [this] {
    for (const Recipe& recipe : std::exchange(restoredShelf_, {})) {
      shelf_->add(recipe);
    }
  });
  connect(&*jobs_, &JobTracker::failed, this, [this](const QString& message) {
    emit failed("Unsaved changes would not outlast a crash. " + message);
  });
}

DraftKeeper::~DraftKeeper() {
  jobs_.reset();
  QFile::remove(path_);
}

void DraftKeeper::writeSoon() {
  if (!timer_.isActive()) {
    timer_.start();
  }
}

Draft DraftKeeper::current() const {
  Draft draft;
  const Document& document = explorer_->document();
  if (waiting_) {
    draft = {waiting_->sources, waiting_->study};
  } else if (!history_->isClean()) {
    draft.sources = document.studyPath.empty() ? document.sources : Sources{{document.studyPath}};
    draft.study = document.study;
  }
  return draft;
}

void DraftKeeper::write() {
  jobs_->start([path = path_, draft = current()](const Job&, const auto&) {
    draft.study ? saveDraft(draft, pathOf(path)) : void(QFile::remove(path));
  });
}

bool DraftKeeper::confirmClose(QWidget& window) const {
  return !waiting_ ||
         QMessageBox::question(
             &window, "Taper",
             "A restored recipe has no tensors yet, and is not saved. Quit without it?",
             QMessageBox::Yes | QMessageBox::No, QMessageBox::No) == QMessageBox::Yes;
}

bool DraftKeeper::offerRecovery(QWidget& window, const Sources& wanted) {
  for (const QFileInfo& file : draftFolder().entryInfoList({"*.json"}, QDir::Files, QDir::Time)) {
    QLockFile lock(file.filePath() + ".lock");
    lock.setStaleLockTime(0);
    if (!lock.tryLock()) {
      continue;
    }
    try {
      const Draft draft = loadDraft(pathOf(file.filePath()));
      const QMessageBox::ButtonRole answer = askToRestore(window, draft);
      if (answer == QMessageBox::AcceptRole) {
        restore(draft, wanted);
        QFile::rename(file.filePath(), path_);
      } else if (answer == QMessageBox::DestructiveRole) {
        QFile::remove(file.filePath());
      }
      return answer == QMessageBox::AcceptRole;
    } catch (const InputError& error) {
      emit failed(qtText(error.what()));
    }
  }
  return false;
}

void DraftKeeper::restore(const Draft& draft, const Sources& wanted) {
  for (const Recipe& recipe : draft.shelf) {
    shelf_->add(recipe);
  }
  waiting_ = draft.study ? std::optional(draft) : std::nullopt;
  const Sources& sources = draft.sources.paths.empty() ? wanted : draft.sources;
  if (!sources.paths.empty() && suffixOf(sources.paths.front()) == ".taper") {
    restoredShelf_ = draft.shelf;
  }
  files_->open(sources.paths.empty() ? Sources{{kSamplePath}} : sources);
}

}  // namespace taper
