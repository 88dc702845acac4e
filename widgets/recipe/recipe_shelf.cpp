#include "widgets/recipe/recipe_shelf.h"

#include <algorithm>

#include "engine/recipe/presets.h"
#include "engine/recipe/recipe_choices.h"

namespace taper {

RecipeShelf::RecipeShelf() {
  for (const Preset& preset : presets()) {
    entries_.push_back({nextId_++, preset.recipe, preset.recipe, true});
  }
  // The baselines come first, as they do on the command line.
  for (const char* baseline : {"bf16", "fp32"}) {
    std::ranges::stable_partition(
        entries_, [=](const Entry& entry) { return entry.recipe.name == baseline; });
  }
}

const RecipeShelf::Entry* RecipeShelf::find(int id) const {
  const auto found = std::ranges::find(entries_, id, &Entry::id);
  return found != entries_.end() ? &*found : nullptr;
}

std::vector<Recipe> RecipeShelf::ownRecipes() const {
  std::vector<Recipe> recipes;
  for (const Entry& entry : std::span(entries_).subspan(presets().size())) {
    recipes.push_back(entry.recipe);
  }
  return recipes;
}

void RecipeShelf::setOwnRecipes(const std::vector<Recipe>& recipes) {
  std::erase_if(entries_, [&recipes](const Entry& entry) {
    return !entry.isPreset && std::ranges::count(recipes, entry.recipe) == 0;
  });
  {
    const QSignalBlocker quiet(this);
    for (const Recipe& recipe : recipes) {
      add(recipe);
    }
  }
  emit changed();
}

std::string RecipeShelf::freeName(const std::string& wanted, int id) const {
  std::string name = wanted;
  const auto isTaken = [&](const Entry& own) { return own.id != id && own.recipe.name == name; };
  for (int number = 2; std::ranges::any_of(entries_, isTaken); ++number) {
    name = wanted + " " + std::to_string(number);
  }
  return name;
}

int RecipeShelf::add(Recipe recipe) {
  if (const auto same = std::ranges::find(entries_, recipe, &Entry::recipe);
      same != entries_.end()) {
    return same->id;
  }
  const int id = nextId_++;
  recipe.name = freeName(recipe.name.empty() ? "custom" : recipe.name, id);
  entries_.push_back({id, recipe, recipe});
  emit changed();
  return id;
}

int RecipeShelf::change(int id, Recipe recipe) {
  constexpr std::size_t kLongestChange = 24;
  Entry entry = *find(id);
  recipe.name = entry.original.name;
  if (recipe != entry.original) {
    const std::string text = changeText(entry.original, recipe);
    recipe.name += text.size() <= kLongestChange ? ", " + text : ", changed";
  }
  const auto same = std::ranges::find(entries_, recipe, &Entry::recipe);
  if (same != entries_.end()) {
    entry.id = same->id;
    std::erase_if(entries_, [&](const Entry& own) {
      return own.id == id && id != entry.id && !own.isPreset;
    });
  } else {
    entry.id = entry.isPreset ? nextId_++ : id;
    recipe.name = freeName(recipe.name, entry.id);
    (entry.isPreset ? entries_.emplace_back() : *std::ranges::find(entries_, id, &Entry::id)) = {
        entry.id, entry.original, recipe};
  }
  emit changed();
  return entry.id;
}

void RecipeShelf::rename(int id, const std::string& name) {
  Entry& entry = *std::ranges::find(entries_, id, &Entry::id);
  if (!entry.isPreset && !name.empty()) {
    entry.recipe.name = freeName(name, id);
    entry.original = entry.recipe;
  }
  emit changed();
}

void RecipeShelf::remove(int id) {
  std::erase_if(entries_, [id](const Entry& entry) { return entry.id == id && !entry.isPreset; });
  emit changed();
}

}  // namespace taper
