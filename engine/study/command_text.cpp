#include "engine/study/command_text.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "datasets/io/short_paths.h"
#include "engine/present/text.h"
#include "engine/recipe/presets.h"
#include "engine/recipe/recipe_choices.h"
#include "engine/recipe/recipe_file.h"
#include "kernels/base/input_error.h"

namespace taper {
namespace {

std::string shellWord(const std::string& word) {
  const auto isPlain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_-+=.,:/@%").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, isPlain)) {
    return word;
  }
  // A page cannot show control characters, so those are written as escapes.
  const bool hasControls = printableText(word) != word;
  std::string quoted = hasControls ? "$'" : "'";
  for (const char c : word) {
    const auto byte = static_cast<unsigned char>(c);
    if (hasControls && !isPlain(byte)) {
      quoted += fmt::format("\\x{:02x}", byte);
    } else {
      quoted += c == '\'' ? R"('\'')" : std::string(1, c);
    }
  }
  return quoted + "'";
}

/// Returns whether the recipe's name, read as a preset and changes to it, gives just this recipe.
bool isNamedByPreset(const Recipe& recipe) {
  const std::string first = recipe.name.substr(0, recipe.name.find(','));
  try {
    return findPreset(first) != nullptr && recipeWithChoices(recipe.name) == recipe;
  } catch (const InputError&) {
    return false;
  }
}

bool canOpen(const Sources& sources) {
  return std::ranges::all_of(sources.paths, [](const Path& path) {
    std::error_code missing;
    return isBuiltIn(path) || std::filesystem::exists(path, missing);
  });
}

}  // namespace

ShownRecipe shownRecipe(const Recipe& recipe, const std::string& file) {
  return {recipe.name.empty() ? "The recipe" : recipe.name, printableJson(recipeFileText(recipe)),
          file};
}

void CommandText::addPaths(const std::vector<Path>& paths) {
  inputs_.insert(inputs_.end(), paths.begin(), paths.end());
  for (const Path& path : shownPaths(paths)) {
    addArgument(path);
  }
}

void CommandText::addArgument(const Path& path) {
  arguments_ += " " + shellWord((path.string().starts_with('-') ? "." / path : path).string());
}

void CommandText::addPathOption(const std::string& name, const Path& path) {
  if (!path.empty()) {
    inputs_.push_back(path);
    addOption(name, shownPaths(inputs_).back());
  }
}

void CommandText::addFlag(const std::string& name) {
  arguments_ += " --" + name;
}

void CommandText::addOption(const std::string& name, const std::string& value) {
  if (!value.empty()) {
    arguments_ += " --" + name + (value.starts_with('-') ? "=" : " ") + shellWord(value);
  }
}

void CommandText::addField(const FieldInfo& field, const std::string& value) {
  std::error_code missing;
  if (field.type == FieldInfo::Type::Custom) {
    return;
  }
  if (field.type == FieldInfo::Type::Flag) {
    addFlag(value == field.choices.back() ? field.name : field.name + "=false");
  } else if (field.type == FieldInfo::Type::Lines) {
    for (const std::string& line : splitList(value, "\n")) {
      addOption(field.name, line);
    }
  } else if (value.starts_with('/') && std::filesystem::exists(value, missing)) {
    addPathOption(field.name, value);
  } else {
    addOption(field.name, value);
  }
}

void CommandText::addReading(const ReadOptions& reading) {
  addOption("as", reading.codes != nullptr ? reading.codes->name : "");
  addOption("raw", reading.raw ? reading.raw->text() : "");
  if (reading.asStored) {
    addFlag("stored");
  }
}

void CommandText::addRecipe(const Recipe& recipe) {
  if (recipe.name.starts_with('/')) {
    inputs_.emplace_back(recipe.name);
  }
  if (isNamedByPreset(recipe)) {
    addOption("recipe", recipe.name);
    recipes_.push_back(shownRecipe(recipe, ""));
  } else {
    addRecipeFile(recipe);
  }
}

void CommandText::addRecipeFile(const Recipe& recipe) {
  // The file is named by its content, so that recipes of several sections or reports never clash.
  ShownRecipe shown = shownRecipe(recipe, "");
  shown.file = fmt::format("recipe-{:06x}.json", std::hash<std::string>()(shown.json) & 0xFFFFFF);
  addOption("recipe", shown.file);
  recipes_.push_back(std::move(shown));
}

void CommandText::addStudy(const Document& document, bool withSources) {
  const bool needsStudyFile =
      withSources && !document.studyPath.empty() && !canOpen(document.sources);
  if (needsStudyFile) {
    addPaths({document.studyPath});
  } else if (withSources) {
    addPaths(document.sources.paths);
    addReading(document.sources.reading);
  }
  std::ranges::copy(document.sources.paths, std::back_inserter(inputs_));

  // Flags would be laid over a study's own recipe, whereas a recipe file replaces it.
  const Recipe& recipe = document.study.recipe;
  if (needsStudyFile || recipe != Recipe{.all = recipe.all} || recipe.all.keep) {
    addRecipe(recipe);
  } else {
    addFields(settingFields(), recipe.all);
    Recipe shown = recipe;
    shown.all.format = &recipe.all.formatOrDefault();
    recipes_.push_back(shownRecipe(shown, ""));
  }

  const Dataset& dataset = document.workspace->dataset();
  const std::string before = arguments_;
  for (const Settings& rival : document.study.rivals) {
    if (!withSources || Study{recipe, {rival}}.recipesFor(dataset).size() > 1) {
      addOption("rival", rivalText(rival));
    }
  }
  addOption("rival", needsStudyFile && arguments_ == before ? "none" : "");
}

void CommandText::addTo(ReportSection& section) const {
  section.command = text();
  section.inputs.insert(section.inputs.end(), inputs_.begin(), inputs_.end());
  section.recipes.insert(section.recipes.end(), recipes_.begin(), recipes_.end());
}

}  // namespace taper
