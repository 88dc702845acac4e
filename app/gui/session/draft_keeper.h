#pragma once

#include <QLockFile>
#include <QTimer>

#include "app/gui/session/file_actions.h"
#include "engine/study/draft.h"

namespace taper {

class RecipeSetPanel;

/// Keeps a draft of a window's unsaved changes on disk while the window is open, so that they
/// outlast a crash. A draft whose lock file has no living owner is from a window that crashed.
class DraftKeeper : public QObject {
  Q_OBJECT

public:
  DraftKeeper(Explorer& explorer, StudyHistory& history, FileActions& files);
  ~DraftKeeper() override;

  /// Adds a page's recipes to the draft, under that page's name.
  void keep(const std::string& page, RecipeSetPanel& panel);
  /// Offers to restore the newest draft of a crashed window, and returns true if the user accepts.
  /// A draft that names no sources of its own opens the `wanted` ones.
  bool offerRecovery(QWidget& window, const Sources& wanted);
  /// Returns whether the window may close. Asks first about unsaved work outside the open study.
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
  std::map<std::string, RecipeSetPanel*> panels_;
  /// A recovered study, which waits here until there are tensors to apply it to.
  std::optional<Draft> waiting_;
  QString path_;
  QLockFile lock_;
  QTimer timer_;
  std::optional<JobTracker> jobs_{std::in_place};
};

}  // namespace taper
