#pragma once

// These functions read and write recipes as JSON. docs/scaling.md describes the format.

#include "engine/present/json.h"
#include "engine/recipe/recipe.h"

namespace taper {

Json settingsToJson(const Settings& settings);
/// Reads settings from a JSON object. Throws InputError, whose message calls the object `what`.
Settings settingsFromJson(const nlohmann::json& object, const std::string& what);

Json recipeToJson(const Recipe& recipe);
/// Throws InputError, naming `path`, for an unknown key or a bad value.
Recipe recipeFromJson(const nlohmann::json& json, const Path& path);

std::string recipeFileText(const Recipe& recipe);

/// Returns a hash of what a recipe does, without its name and the place of its calibration data.
std::uint64_t recipeFingerprint(Recipe recipe);

void saveRecipe(const Recipe& recipe, const Path& path);
/// Returns whether a file is just as `saveRecipe` writes it, and so was not written by hand. Throws
/// InputError if it is not a recipe.
bool isSavedRecipe(const Path& path);
/// Loads a recipe file. A recipe without a name of its own takes the file's name.
Recipe loadRecipe(const Path& path);

}  // namespace taper
