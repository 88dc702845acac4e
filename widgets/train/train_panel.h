#pragma once

#include <QWidget>

#include "engine/training/training.h"

class QLabel;
class QComboBox;
class QLineEdit;
class QPushButton;
class QSpinBox;

namespace taper {

class FieldForm;
struct ModelSetup;

/// Lets the user choose what to train on and how, below the buttons that control a training.
class TrainPanel : public QWidget {
  Q_OBJECT

public:
  enum class Phase : std::uint8_t { None, Preparing, Running, Paused, Over };

  explicit TrainPanel(QWidget* parent = nullptr);

  /// Returns the request, without its recipes. Throws InputError for text that cannot be used.
  TrainRequest request() const;
  /// Fills the fields from a request, such as a checkpoint's.
  void setRequest(const TrainRequest& request);
  /// Sets the training data. An empty path selects the generated task.
  void setData(const Path& path);
  void setPretrained(const Path& folder);
  /// Sets the panel up to fine-tune the setup's model, on the same part of the same data.
  void setFineTuning(const ModelSetup& setup);
  bool fineTunes() const;
  /// Returns the step at which the user wants to pause, or 0 if there is none.
  std::size_t pauseStep() const;

  void setPhase(Phase phase);
  void setNotes(const std::vector<std::string>& notes);

signals:
  void trainRequested();
  void stopRequested();
  void pauseRequested();
  void resumeRequested();
  void stepRequested();
  void spikeRequested();
  void pauseStepChanged();
  void exploreRequested();
  void saveDumpRequested();
  void saveCheckpointRequested();
  void openCheckpointRequested();
  void saveModelRequested();
  /// Reports a problem. An empty message means that an earlier notice no longer holds.
  void warning(const QString& message);

private:
  QLayout* steering();
  QWidget* dataRow();
  void edit(const std::string& name, const std::string& text);
  void showSettings();

  QPushButton* train_;
  QPushButton* pause_;
  QPushButton* step_;
  QPushButton* spike_;
  QPushButton* explore_;
  QList<QAction*> needTraining_;
  QAction* saveModel_ = nullptr;
  QSpinBox* pauseStep_;
  QLineEdit* data_;
  QComboBox* seeds_;
  FieldForm* form_;
  QLabel* notes_;
  /// The optimizer restarts after a manual change, most often a fix that stale moments would spoil.
  FieldTexts choices_{{"after-change", "restart"}};
  Phase phase_ = Phase::None;
};

}  // namespace taper
