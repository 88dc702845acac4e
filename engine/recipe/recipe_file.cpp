#include "engine/recipe/recipe_file.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "datasets/io/atomic_file.h"
#include "datasets/io/fingerprint.h"
#include "datasets/io/json_file.h"
#include "kernels/base/input_error.h"

namespace taper {
namespace {

constexpr int kRecipeVersion = 4;
/// Up to this version, every recipe follows the rules of Taper's kernels.
constexpr int kLastWithKernelRules = 3;
constexpr const char* kKernelRulesKey = "kernel_rules";
constexpr const char* kVersionKey = "taper_recipe";

const nlohmann::json& expect(const nlohmann::json& value, nlohmann::json::value_t type,
                             const std::string& what) {
  if (value.type() != type) {
    throw InputError(fmt::format("{} must be a JSON {}, not {}", what,
                                 nlohmann::json(type).type_name(), value.type_name()));
  }
  return value;  // NOLINT(bugprone-return-const-ref-from-parameter): always part of a document.
}

std::string stringIn(const nlohmann::json& value, const std::string& what) {
  return expect(value, nlohmann::json::value_t::string, what).get<std::string>();
}

Role roleIn(const std::string& name) {
  const std::optional<Role> role = roleNamed(name);
  if (!role) {
    throw InputError("there is no role '" + name +
                     "': use weight, activation, output-gradient or weight-gradient");
  }
  return *role;
}

void readSetting(Settings& settings, const std::string& key, const nlohmann::json& value) {
  const Field<Settings>& field = settingFields().named(key);
  if (value.is_structured()) {
    throw InputError(fmt::format("{} must be {}", key, field.info.accepted()));
  }
  field.set(settings, value.is_string() ? value.get<std::string>() : value.dump());
  settings.check();
}

/// A list has a fitted step's parameters. A number, or `true`, asks for one to be fitted.
RecipeStep stepIn(const StepKind& kind, const nlohmann::json& value) {
  if (value == true || value.is_number()) {
    return stepFromText(kind.key + (value.is_number() ? ":" + value.dump() : ""));
  }
  if (kind.suits == nullptr) {
    throw InputError(kind.key + " must be true" + (kind.amounts ? ", or a number" : ""));
  }
  StepParameters parameters;
  for (const nlohmann::json& own : expect(value, nlohmann::json::value_t::array, kind.key)) {
    parameters.push_back(own.is_number() ? narrowToFloat(own.get<double>()) : kNan);
  }
  // The layer is not known yet, so it has as many inputs as there are numbers, or very many.
  if (parameters.empty() ||
      !(kind.suits(parameters, parameters.size()) || kind.suits(parameters, 1 << 24))) {
    throw InputError(fmt::format("{} must be a list of {}, which {:.60} is not", kind.key,
                                 kind.accepted, value.dump()));
  }
  return RecipeStep::fitted(kind, std::move(parameters));
}

void visitCalibration(auto& record, const auto& visit) {
  visit("data", record.data);
  visit("columns", record.columns);
  visit("standardize_by", record.standardizeBy);
  visit("context", record.context);
  visit("starts", record.starts);
  visit("checksum", record.checksum);
}

CalibrationRecord calibrationIn(const nlohmann::json& object) {
  CalibrationRecord record;
  try {
    visitCalibration(record, [&](const char* key, auto& value) { object.at(key).get_to(value); });
  } catch (const nlohmann::json::exception& error) {
    throw InputError("its calibration is damaged: " + jsonCause(error));
  }
  if (record.starts.empty()) {
    throw InputError("its calibration has no windows");
  }
  return record;
}

/// Lists floats in their shortest form. As doubles they would be written with twice the digits.
Json shortestNumbers(std::span<const float> values) {
  Json list = Json::array();
  for (const float value : values) {
    list.push_back(*parseNumber<double>(exactText(value)));
  }
  return list;
}

Override overrideFromJson(const nlohmann::json& object) {
  if (!expect(object, nlohmann::json::value_t::object, "an override").contains("tensors")) {
    throw InputError("an override needs 'tensors', a pattern of names");
  }
  Override entry;
  for (const auto& [key, value] : object.items()) {
    if (key == "tensors") {
      entry.pattern = stringIn(value, key);
    } else if (key == "role") {
      entry.role = roleIn(stringIn(value, key));
    } else if (const auto kind = std::ranges::find(stepKinds(), key, &StepKind::key);
               kind != stepKinds().end()) {
      addStep(entry.steps, stepIn(**kind, value));
    } else {
      readSetting(entry.settings, key, value);
    }
  }
  return entry;
}

void readEntry(Recipe& recipe, const std::string& key, const nlohmann::json& value) {
  if (key == "name") {
    recipe.name = stringIn(value, key);
  } else if (key == "all") {
    recipe.all = settingsFromJson(value, key);
  } else if (key == "roles") {
    for (const auto& [role, settings] :
         expect(value, nlohmann::json::value_t::object, key).items()) {
      recipe.roles[roleIn(role)] = settingsFromJson(settings, role);
    }
  } else if (key == "overrides") {
    for (const nlohmann::json& entry : expect(value, nlohmann::json::value_t::array, key)) {
      recipe.overrides.push_back(overrideFromJson(entry));
    }
  } else if (key == "training") {
    FieldTexts texts;
    for (const auto& [name, text] : expect(value, nlohmann::json::value_t::object, key).items()) {
      texts[name] = text.is_string() ? text.get<std::string>() : text.dump();
    }
    recipe.training = trainingRuleFields().with({}, texts);
  } else if (key == kKernelRulesKey) {
    recipe.followsKernels = expect(value, nlohmann::json::value_t::boolean, key).get<bool>();
  } else if (key == "calibration") {
    recipe.calibration = calibrationIn(value);
  } else if (key != kVersionKey) {
    throw InputError("a recipe has no key '" + key +
                     "': use name, all, roles, overrides, training, kernel_rules or calibration");
  }
}

}  // namespace

Json settingsToJson(const Settings& settings) {
  Json object = Json::object();
  for (const Field<Settings>& field : settingFields().all) {
    if (const std::string text = field.get(settings); !text.empty()) {
      object[field.info.name] =
          field.info.type == FieldInfo::Type::Text ? Json(text) : Json::parse(text);
    }
  }
  return object;
}

Settings settingsFromJson(const nlohmann::json& object, const std::string& what) {
  Settings settings;
  for (const auto& [key, value] : expect(object, nlohmann::json::value_t::object, what).items()) {
    readSetting(settings, key, value);
  }
  return settings;
}

Json recipeToJson(const Recipe& recipe) {
  Json roles = Json::object();
  for (const auto& [role, settings] : recipe.roles) {
    roles[roleName(role)] = settingsToJson(settings);
  }
  Json overrides = Json::array();
  for (const Override& entry : recipe.overrides) {
    Json head = {{"tensors", entry.pattern}};
    if (entry.role) {
      head["role"] = roleName(*entry.role);
    }
    head.update(settingsToJson(entry.settings));
    for (const RecipeStep& step : entry.steps) {
      const Json request = step.amount() ? shortestNumbers({{*step.amount()}}).front() : Json(true);
      head[step.kind().key] = step.hasParameters() ? shortestNumbers(step.parameters()) : request;
    }
    overrides.push_back(head);
  }
  Json json{{kVersionKey, kRecipeVersion},
            {"name", recipe.name},
            {"all", settingsToJson(recipe.all)},
            {"roles", roles},
            {"overrides", overrides},
            {"training", storedTextsOf(recipe.training)}};
  if (recipe.followsKernels) {
    json[kKernelRulesKey] = true;
  }
  if (recipe.calibration) {
    visitCalibration(*recipe.calibration, [&json](const char* key, const auto& value) {
      json["calibration"][key] = value;
    });
  }
  return json;
}

Recipe recipeFromJson(const nlohmann::json& json, const Path& path) {
  if (!json.contains(kVersionKey) || !json[kVersionKey].is_number()) {
    refuse(path, fmt::format(R"(is not a recipe: it lacks "{}": {})", kVersionKey, kRecipeVersion));
  }
  if (json[kVersionKey] > kRecipeVersion) {
    refuse(path, "is a recipe from a later version of Taper; upgrade to read it");
  }
  Recipe recipe{.followsKernels = json[kVersionKey] <= kLastWithKernelRules};
  try {
    for (const auto& [key, value] : json.items()) {
      readEntry(recipe, key, value);
    }
  } catch (const InputError& error) {
    refuse(path, error.what());
  }
  return recipe;
}

std::string recipeFileText(const Recipe& recipe) {
  return jsonText(recipeToJson(recipe), 2) + "\n";
}

std::uint64_t recipeFingerprint(Recipe recipe) {
  recipe.name.clear();
  if (recipe.calibration) {
    recipe.calibration->data.clear();
  }
  Fingerprint hash;
  hash.add(jsonText(recipeToJson(recipe)));
  return hash.value;
}

void saveRecipe(const Recipe& recipe, const Path& path) {
  writeWholeFile(path, recipeFileText(recipe));
}

bool isSavedRecipe(const Path& path) {
  const File file = File::open(path);
  const nlohmann::json stored = readJsonFile(path);
  Json own = recipeToJson(recipeFromJson(stored, path));
  if (stored[kVersionKey] == kLastWithKernelRules) {
    own[kVersionKey] = kLastWithKernelRules;
    own.erase(kKernelRulesKey);
  }
  return jsonText(own, 2) + "\n" == file.readText(0, file.stamp().size);
}

Recipe loadRecipe(const Path& path) {
  Recipe recipe = recipeFromJson(readJsonFile(path), path);
  if (recipe.name.empty()) {
    recipe.name = path.stem();
  }
  return recipe;
}

}  // namespace taper
