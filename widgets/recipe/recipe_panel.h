#pragma once

#include <QWidget>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/recipe/recipe_edit.h"
#include "engine/study/study.h"
#include "widgets/recipe/recipe_shelf.h"

class QComboBox;
class QFormLayout;
class QLabel;
class QPushButton;
class QSlider;

namespace taper {

/// The controls of a study, which show the settings of one scope at a time. The panel only signals
/// edits, and shows them once `setStudy` gives it the new study.
class RecipePanel : public QWidget {
  Q_OBJECT

public:
  explicit RecipePanel(RecipeShelf& shelf);

  void setStudy(const Study& study, std::shared_ptr<const Workspace> workspace,
                std::optional<std::size_t> selected, const std::string& filter);
  Scope scope() const;
  /// Shows the selected tensor's own settings, until another tensor is selected.
  void showSelectedTensor();

signals:
  /// Asks to change a setting. Empty text asks for its default.
  void settingEdited(const std::string& name, const std::string& text);
  void targetDragStarted();
  void targetDragged(float target);
  void roleChosen(taper::Role role);
  void scopeCleared();
  void recipeChosen(const taper::Recipe& recipe);
  void rivalToggled(const taper::Format* format, bool shown);
  void bestScaleRequested(bool forAll);

private:
  void addSettingRow(const Field<Settings>& field);
  void addTargetSlider();
  QWidget* rivalsButton();
  void fillScopes(const std::string& filter);
  void showShelf();
  void showSettings();
  void showOverrides();
  const Tensor* selectedTensor() const;

  RecipeShelf* shelf_;
  QFormLayout* form_;
  QComboBox* preset_;
  QComboBox* scopeChoice_;
  QComboBox* role_;
  QSlider* target_;
  QPushButton* bestForOne_;
  QPushButton* clear_;
  QPushButton* rivals_;
  QLabel* overrides_;
  std::map<std::string, QComboBox*> editors_;

  Study study_;
  std::shared_ptr<const Workspace> workspace_;
  std::optional<std::size_t> selected_;
  std::vector<Scope> scopes_;
  bool scopeFollowed_ = false;
};

}  // namespace taper
