#include "engine/study/draft.h"

#include <nlohmann/json.hpp>

#include "datasets/io/atomic_file.h"
#include "datasets/io/json_file.h"
#include "engine/recipe/recipe_file.h"
#include "engine/study/study_json.h"

namespace taper {
namespace {

constexpr int kDraftVersion = 1;

}  // namespace

void saveDraft(const Draft& draft, const Path& path) {
  Json saved{{"taper_draft", kDraftVersion}};
  for (const Path& source : draft.sources.paths) {
    saved["sources"].push_back(isBuiltIn(source) ? source : std::filesystem::absolute(source));
  }
  saved.update(readingToJson(draft.sources.reading));
  if (draft.study) {
    saved["recipe"] = recipeToJson(draft.study->recipe);
    for (const Settings& rival : draft.study->rivals) {
      saved["rivals"].push_back(settingsToJson(rival));
    }
  }
  writeWholeFile(path, jsonText(saved));
}

Draft loadDraft(const Path& path) {
  // The JSON is not const, so that a missing list reads as an empty one.
  nlohmann::json saved = readJsonFile(path);
  try {
    if (saved.at("taper_draft") != kDraftVersion) {
      refuse(path, "is from a later version of Taper; upgrade to read it");
    }
    Draft draft;
    for (const auto& source : saved["sources"]) {
      draft.sources.paths.emplace_back(source.get<std::string>());
    }
    draft.sources.reading = readingFromJson(saved);
    if (saved.contains("recipe")) {
      draft.study.emplace().recipe = recipeFromJson(saved["recipe"], path);
      for (const auto& rival : saved["rivals"]) {
        draft.study->rivals.push_back(settingsFromJson(rival, "a rival"));
      }
    }
    for (const auto& page : saved["pages"].items()) {
      for (const auto& recipe : page.value()) {
        draft.shelf.push_back(recipeFromJson(recipe, path));
      }
    }
    return draft;
  } catch (const nlohmann::json::exception& error) {
    refuse(path, "is damaged: " + jsonCause(error));
  }
}

}  // namespace taper
