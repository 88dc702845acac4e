#pragma once

// A form shows a network's recipe as the settings of one scope, followed by the training rules.

#include <set>

#include "engine/recipe/operand_plan.h"
#include "engine/recipe/recipe_edit.h"

namespace taper {

std::vector<FieldInfo> recipeFormFields();
/// Returns the form's fields that change how much memory a recipe takes.
std::vector<FieldInfo> memoryRecipeFields();
/// Returns the form's fields that are about one tensor, and not about the run as a whole.
std::vector<FieldInfo> tensorRecipeFields();
/// Returns the fields that act on a forward pass, with the formats and clipping training lacks.
std::vector<FieldInfo> inferenceRecipeFields();

struct RecipeForm {
  FieldTexts values;             ///< The values in effect.
  std::set<std::string> unused;  ///< The fields that would change nothing.
};

/// Fills in the form for one scope. `sites` may be empty while the network is not known.
RecipeForm recipeFormOf(const Recipe& recipe, const Scope& scope, std::span<const SiteId> sites,
                        RecipeUse use);

/// Returns the recipe with one field of the form changed. Throws InputError for invalid text.
Recipe withFormChoice(const Recipe& recipe, const Scope& scope, const std::string& name,
                      const std::string& text, std::span<const SiteId> sites);

/// Returns the sites that a list should offer. Of a model with thousands, the first expert of each
/// layer stands for the rest.
std::vector<SiteId> listedSites(std::span<const SiteId> sites);

/// Returns a pattern for each layer and group of layers, in order: "blocks.0.*", "blocks.0.ffn.*".
std::vector<std::string> layerPatterns(std::span<const SiteId> sites);

}  // namespace taper
