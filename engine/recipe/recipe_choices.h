#pragma once

// One line of text can name a recipe and changes to it: "hif8,timing=delayed,protection=on".

#include <string>

#include "engine/recipe/recipe.h"

namespace taper {

/// Returns the choices that are neither a setting nor a training rule, but shorthand for a setting
/// of some tensors, such as "gradient-format".
const std::vector<FieldInfo>& recipeShortcuts();

/// Returns those that act only where a pretrained model runs, such as "kv-cache".
const std::vector<FieldInfo>& inferenceShortcuts();

/// Returns the recipe with one choice made for every tensor that it applies to. Throws InputError.
Recipe withChoice(Recipe recipe, const std::string& name, const std::string& text);

/// Makes each choice in a list of NAME=VALUE, and appends the list to the recipe's name.
Recipe withChoices(Recipe recipe, std::string_view choices);

/// Returns the recipe for a preset's name or a file's path, which a list of choices may follow.
Recipe recipeWithChoices(const std::string& text);
/// Returns the file that `recipeWithChoices` reads for this text. The path is empty for a preset.
Path recipeFileIn(const std::string& text);

/// Describes in a few words how `after` differs from `before`.
std::string changeText(const Recipe& before, const Recipe& after);

/// Returns whether the recipe leaves every tensor in FP32.
bool isFp32(const Recipe& recipe);

}  // namespace taper
