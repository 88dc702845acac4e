#pragma once

#include <QWidget>

#include "engine/models/loaded_model.h"

class QComboBox;
class QPushButton;

namespace taper {

/// The three choices that a map depends on most: the model, its data, and what is to run it.
class ModelChoices : public QWidget {
  Q_OBJECT

public:
  ModelChoices();

  void setSetup(const ModelSetup& setup);
  void askForModel();

signals:
  void modelChosen(const taper::Path& folder);
  /// An empty path stands for the built-in text.
  void dataChosen(const taper::Path& path);
  void targetChosen(const std::string& target);

private:
  QPushButton* model_;
  QPushButton* data_;
  QComboBox* target_;
};

}  // namespace taper
