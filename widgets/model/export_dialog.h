#pragma once

#include <QDialog>

#include "engine/present/table.h"

class QComboBox;

namespace taper {

/// Asks what a model is to be exported for, and shows what that will run.
class ExportDialog : public QDialog {
public:
  struct Target {
    std::string name;
    std::string text;  ///< What runs it, or why it cannot run the recipe.
    bool runsRecipe = false;
  };

  /// It starts on the target named `preferred` if that runs the recipe, or else on the first that
  /// does.
  ExportDialog(const std::string& recipe, const Table& summary, const std::vector<Target>& targets,
               const std::string& preferred, QWidget* parent);

  std::string target() const;

private:
  QComboBox* targets_;
};

}  // namespace taper
