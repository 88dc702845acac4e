#pragma once

#include <QLockFile>
#include <QTimer>

#include "app/gui/session/file_actions.h"
#include "engine/study/draft.h"

namespace taper {

/// Keeps a draft of unsaved changes to the explorer's recipe on disk, so that they
/// outlast a crash. A draft whose lock file has no living owner is from a window that crashed.
class DraftKeeper : public QObject {
  Q_OBJECT

public:
  DraftKeeper(Explorer& explorer, StudyHistory& history, FileActions& files, RecipeShelf& shelf);
  ~DraftKeeper() override;

  /// Offers to restore the newest draft of a crashed window, and returns true if the user accepts.
  /// A draft that names no sources of its own opens the `wanted` ones.
  bool offerRecovery(QWidget& window, const Sources& wanted);
  /// Returns whether the window may close. Asks first about a draft that is still to be applied.
  bool confirmClose(QWidget& window) const;

signals:
  void failed(const QString& message);

private:
  Draft current() const;
  void writeSoon();
  void write();
  void restore(const Draft& draft, const Sources& wanted);

  Explorer* explorer_;
  StudyHistory* history_;
  FileActions* files_;
  RecipeShelf* shelf_;
  /// A recovered study, which waits here until there are tensors to apply it to.
  std::optional<Draft> waiting_;
  std::vector<Recipe> restoredShelf_;
  QString path_;
  QLockFile lock_;
  QTimer timer_;
  std::optional<JobTracker> jobs_{std::in_place};
};

}  // namespace taper
