#pragma once

#include <QObject>

#include "engine/recipe/recipe.h"

namespace taper {

/// The named recipes that all pages share: the presets, which never change, and then the user's
/// own. No two have one name.
class RecipeShelf : public QObject {
  Q_OBJECT

public:
  struct Entry {
    int id = 0;       ///< Stays the same while the recipe is edited.
    Recipe original;  ///< What its changes are named against, and what they are reset to.
    Recipe recipe;
    bool isPreset = false;
  };

  RecipeShelf();

  const std::vector<Entry>& entries() const { return entries_; }

  /// Returns the entry of this id, or null.
  const Entry* find(int id) const;

  std::vector<Recipe> ownRecipes() const;
  void setOwnRecipes(const std::vector<Recipe>& recipes);

  /// Adds a recipe unless it is there, and returns its id.
  int add(Recipe recipe);

  /// Changes a recipe, and names it after the change. A preset's change becomes a new entry, and an
  /// entry that is changed back to its preset goes. Returns the id that has the result.
  int change(int id, Recipe recipe);

  void rename(int id, const std::string& name);
  void remove(int id);

signals:
  void changed();

private:
  std::string freeName(const std::string& wanted, int id) const;

  std::vector<Entry> entries_;
  int nextId_ = 0;
};

}  // namespace taper
