#pragma once

#include <QWidget>

#include "engine/models/loaded_model.h"

class QComboBox;
class QLabel;
class QLineEdit;
class QPushButton;

namespace taper {

class FieldForm;

/// Lets the user choose a pretrained model and its data, below the buttons that run it.
class ModelPanel : public QWidget {
  Q_OBJECT

public:
  explicit ModelPanel(QWidget* parent = nullptr);

  /// Returns the setup as it stands in the fields. Its model is empty until one is chosen.
  ModelSetup setup() const;
  void setSetup(const ModelSetup& setup);

  /// Shows the context that a run came to, for as long as the user sets none.
  void setUsualContext(std::size_t context);

  /// Lists the layers that can be opened in the explorer.
  void setLayers(const std::vector<SiteId>& sites);
  void setRunning(bool running);
  void setNotes(const std::vector<std::string>& notes);

signals:
  void exampleRequested();
  void evaluateRequested();
  void rankRequested();
  void tuneRequested();
  void cancelRequested();
  void fineTuneRequested();
  void saveRecipeRequested();
  void saveTableRequested();
  void exportRequested();
  void layerChosen(const std::string& layer);
  void edited();
  /// Reports a problem. An empty message means that an earlier notice no longer holds.
  void warning(const QString& message);

private:
  QLayout* actionGrid();
  void edit(const std::string& name, const std::string& text);
  void showSettings();

  QList<QWidget*> starters_;
  QWidget* fineTune_ = nullptr;
  QPushButton* cancel_;
  QComboBox* layers_;
  QLineEdit* model_;
  QLineEdit* data_;
  QLineEdit* reference_;
  FieldForm* form_;
  QLabel* notes_;
  ModelSettings settings_;
  bool hasOwnWindows_ = false;  ///< Whether the user has set the number of windows.
};

}  // namespace taper
