#pragma once

#include <QWidget>
#include <set>

#include "engine/recipe/recipe_form.h"
#include "widgets/recipe/recipe_shelf.h"

class QComboBox;
class QLabel;
class QListWidget;
class QListWidgetItem;

namespace taper {

class FieldForm;

/// The shelf as one page sees it: a list to tick recipes in, and the settings of the selected one.
/// While a training goes on, it shows and changes that training's recipes instead.
class RecipeSetPanel : public QWidget {
  Q_OBJECT

public:
  /// The object names of its widgets start with `name`. The `ticked` presets start out ticked.
  RecipeSetPanel(RecipeShelf& shelf, const QString& name, const QStringList& ticked,
                 const std::vector<FieldInfo>& fields, RecipeUse use = RecipeUse::Training);

  std::vector<Recipe> tickedRecipes() const;
  /// Adds a recipe and selects it. If the recipe cannot be used, it emits `warning` instead.
  void add(const Recipe& recipe, bool ticked = true);

  /// Lists the layers that can be given settings of their own.
  void setSites(std::span<const SiteId> sites);
  /// Shows a training's recipes, named as in its charts. With none, the panel shows its own again.
  void setRunning(std::vector<Recipe> recipes);
  const Recipe& selectedRecipe() const { return shownEntry().recipe; }

signals:
  void tickedChanged();
  void saveRequested();
  void selectionChanged();
  void runningChanged(std::size_t index, const taper::Recipe& recipe);
  void explorerRecipeWanted();
  /// Reports a problem. An empty message means that an earlier notice no longer holds.
  void warning(const QString& message);

protected:
  void changeEvent(QEvent* event) override;

private:
  using Entry = RecipeShelf::Entry;

  QWidget* buttons(const QString& name);
  void loadFile();
  void takeItemEdit(const QListWidgetItem& item);

  /// Returns the training's entries if one runs, and otherwise the shelf's.
  const std::vector<Entry>& entries() const {
    return running_.empty() ? shelf_->entries() : running_;
  }
  const Entry& shownEntry() const;

  /// Returns how many scopes come before the layer patterns: "All tensors", and one for each role.
  int fixedScopes() const { return use_ == RecipeUse::Training ? 5 : 3; }
  Scope scope() const;
  void edit(const std::string& name, const std::string& text);
  void replaceShown(Recipe recipe);

  /// Shows the entries, and signals what has changed about those that are ticked or selected.
  void showList();
  void showForm();

  RecipeShelf* shelf_;
  RecipeUse use_;
  QLabel* heading_;
  QListWidget* list_;
  QWidget* addButton_ = nullptr;
  QList<QAction*> ownActions_;  ///< Those that do not apply to presets.
  QComboBox* scope_;
  FieldForm* form_;
  QLabel* changes_;
  std::set<int> ticked_;
  int selected_ = 0;
  std::vector<Entry> running_;  ///< Their ids are their places in the training.
  // What was last signalled.
  std::vector<Recipe> lastTicked_;
  Recipe lastSelected_;
  std::vector<SiteId> sites_;
};

}  // namespace taper
