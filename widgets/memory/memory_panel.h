#pragma once

#include <QWidget>

#include "engine/memory/memory_plan.h"

class QComboBox;
class QLabel;

namespace taper {

class FieldForm;

/// Lets the user choose a model, its batch sizes, and the devices that it is to run on.
class MemoryPanel : public QWidget {
  Q_OBJECT

public:
  explicit MemoryPanel(QWidget* parent = nullptr);

  /// Returns the request, without its recipes. Throws InputError for text that cannot be used.
  MemoryRequest request() const;
  /// Selects the model of a config.json, or of the folder that holds one.
  void setModel(const Path& path);
  void setNotes(const std::vector<std::string>& notes);

signals:
  void edited();
  void warning(const QString& message);

private:
  void edit(const std::string& name, const std::string& text);
  void showSettings();

  QComboBox* model_;
  FieldForm* form_;
  QLabel* notes_;
  // The page starts with ZeRO stage 3, since a Llama fits no one device and would show little.
  MemorySettings settings_{.capacity = "H100", .zero = 3};
};

}  // namespace taper
