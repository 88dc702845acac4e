#include "app/gui/pages/page.h"

#include "widgets/charts/chart_deck.h"
#include "widgets/recipe/recipe_set_panel.h"
#include "widgets/style/qt_text.h"

namespace taper {

void Page::exportChart() {
  deck_->exportCurrentChart();
}

void Page::connectDeck(ChartDeck& deck) {
  deck_ = &deck;
  connect(deck_, &ChartDeck::exportRequested, &session_->exports, &ExportActions::exportReadyChart);
}

void Page::connectRecipes(RecipeSetPanel& recipes) {
  connect(&recipes, &RecipeSetPanel::warning, this, &Page::failed);
  connect(&recipes, &RecipeSetPanel::explorerRecipeWanted, this,
          [this, &recipes] { recipes.add(explorer().study().recipe); });
  connect(&recipes, &RecipeSetPanel::saveRequested, this, [this, &recipes] {
    Recipe recipe = recipes.selectedRecipe();
    // The name is left out, because a recipe that is loaded takes the name of its file.
    recipe.name.clear();
    files().saveRecipeAs(recipe);
  });
}

void Page::answer(const std::string& text) {
  answer_ = qtText(text);
  emit headlineChanged();
}

void Page::keepSections() {
  for (const SectionMaker& make : std::exchange(sections_, {})) {
    keep(make);
  }
}

}  // namespace taper
