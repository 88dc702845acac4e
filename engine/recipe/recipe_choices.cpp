#include "engine/recipe/recipe_choices.h"

#include <algorithm>

#include <fmt/format.h>

#include "engine/recipe/presets.h"
#include "engine/recipe/recipe_edit.h"
#include "engine/recipe/steps/step_kinds.h"
#include "kernels/base/input_error.h"
#include "kernels/formats/catalog.h"

namespace taper {
namespace {

Settings oneSetting(const std::string& name, const std::string& text) {
  Settings settings;
  settingFields().named(name).set(settings, text);
  return settings;
}

[[noreturn]] void refuseChoice(const std::string& name) {
  std::vector<FieldInfo> fields = settingFields().infos();
  std::ranges::copy(trainingRuleFields().infos(), std::back_inserter(fields));
  std::ranges::copy(recipeShortcuts(), std::back_inserter(fields));
  std::ranges::copy(inferenceShortcuts(), std::back_inserter(fields));
  refuseFieldName(name, fields);
}

void addChanges(std::vector<std::string>& changes, const std::string& scope, const Settings& before,
                const Settings& after) {
  for (const Field<Settings>& field : settingFields().all) {
    if (field.get(before) != field.get(after)) {
      changes.push_back(scope + field.info.name + " " +
                        (field.isSet(after) ? field.get(after) : "default"));
    }
  }
}

/// Returns the recipe's layers of settings: that for all tensors, each role's and each pattern's.
std::map<std::string, Settings> layersOf(const Recipe& recipe) {
  std::map<std::string, Settings> layers{{"", recipe.all}};
  for (const auto& [role, settings] : recipe.roles) {
    layers[roleName(role) + " "] = settings;
  }
  for (const Override& entry : recipe.overrides) {
    layers[entry.pattern + " "].overlay(entry.settings);
  }
  return layers;
}

/// Returns the position of the comma between a recipe's name or file and its choices, or npos.
std::size_t choicesStartIn(const std::string& text) {
  std::error_code ignored;
  const bool isWhole =
      text.find('=') == std::string::npos || std::filesystem::exists(text, ignored);
  return isWhole ? std::string::npos : text.rfind(',', text.find('='));
}

/// Returns settings for a format that does not take the recipe's scaling with it.
Settings formatWithOwnScaling(const std::string& text) {
  Settings settings = oneSetting("format", text);
  if (const Format& format = **settings.format; !format.isBlockFormat()) {
    settings.scaling = Scaling{format.bits >= 16 ? Scaling::Kind::None : Scaling::Kind::Tensor};
  }
  return settings;
}

void makeInferenceChoice(Recipe& recipe, const FieldInfo& field, const std::string& text) {
  if (field.name == "with") {
    for (Override& own : recipe.overrides) {
      own.steps = text == "none" ? RecipeSteps() : own.steps;
    }
    std::erase_if(recipe.overrides,
                  [](const Override& own) { return own == Override{own.pattern}; });
    recipe.calibration = text == "none" ? std::nullopt : recipe.calibration;
    Override entry{"*"};
    for (const std::string& step : splitList(text == "none" ? "" : text, "+, ")) {
      addStep(entry.steps, stepFromText(step));
    }
    if (!entry.steps.empty()) {
      recipe.overrides.push_back(entry);
    }
  } else if (field.name == "inputs") {
    const Settings own = oneSetting("format", text);
    recipe.roles[Role::Activation].overlay((*own.format)->bits >= 16 ? formatWithOwnScaling(text)
                                                                     : own);
  } else if (field.name == "kv-cache") {
    for (const char* pattern : {"*.key", "*.value"}) {
      std::erase_if(recipe.overrides,
                    [pattern](const Override& own) { return own.pattern == pattern; });
      recipe.overrides.push_back({.pattern = pattern,
                                  .settings = formatWithOwnScaling(text),
                                  .steps = {RecipeStep(staticScaleStep())}});
    }
  } else if (text == "on" || text == "off") {
    recipe.followsKernels = text == "on";
  } else {
    field.refuse(text);
  }
}

}  // namespace

const std::vector<FieldInfo>& inferenceShortcuts() {
  static const std::vector<FieldInfo> kShortcuts{
      {"inputs",
       "Inputs",
       "The format of the layers' inputs; bf16 quantizes the weights alone",
       {"bf16", "hif8", "e4m3", "int8"},
       "a format"},
      {"kv-cache",
       "KV cache",
       "The format of attention's keys and values, with scales fixed by calibration",
       {"bf16", "hif8", "e4m3", "int8"},
       "a format"},
      {"with",
       "Steps",
       "Steps to fit on calibration data",
       {"none", "gptq", "gptq+centring", "gptq+centring+outliers", "smoothing", "hadamard",
        "static"},
       "some of smoothing, hadamard, centring, outliers, static and gptq, joined by +"},
      {"kernel-rules",
       "Kernel rules",
       "Follow Taper's own kernels, which give an FFN's hidden values a scale per 128",
       {"off", "on"}}};
  return kShortcuts;
}

const std::vector<FieldInfo>& recipeShortcuts() {
  static const std::vector<FieldInfo> kShortcuts{
      {.name = "gradient-format", .help = "The format of output gradients", .values = "a format"},
      {.name = "gradient-rounding",
       .help = "How output gradients round",
       .values = "such as hybrid or stochastic"},
      {.name = "weight-gradients",
       .help = "Round weight gradients to this format, as for sending them; by default FP32",
       .values = "a format"},
      {.name = "layer",
       .help = "The format of the tensors whose names match",
       .values = "GLOB:FORMAT, such as 'blocks.0.*:bf16'"}};
  return kShortcuts;
}

Recipe withChoice(Recipe recipe, const std::string& name, const std::string& text) {
  const std::string title = recipe.name;
  if (trainingRuleFields().has(name)) {
    recipe.training = trainingRuleFields().with(recipe.training, {{name, text}});
  } else if (name == "gradient-format" || name == "gradient-rounding") {
    recipe.roles[Role::OutputGradient].overlay(oneSetting(name.substr(name.find('-') + 1), text));
  } else if (name == "weight-gradients") {
    recipe.roles[Role::WeightGradient] = oneSetting("format", text);
  } else if (name == "layer") {
    const std::size_t colon = text.rfind(':');
    if (colon == std::string::npos) {
      recipeShortcuts().back().refuse(text);
    }
    recipe.overrides.push_back(
        {text.substr(0, colon), oneSetting("format", text.substr(colon + 1))});
  } else if (const auto shortcut = std::ranges::find(inferenceShortcuts(), name, &FieldInfo::name);
             shortcut != inferenceShortcuts().end()) {
    makeInferenceChoice(recipe, *shortcut, text);
  } else if (settingFields().has(name)) {
    recipe = overruled(recipe, oneSetting(name, text), {});
  } else {
    refuseChoice(name);
  }
  recipe.name = title;
  return recipe;
}

Recipe withChoices(Recipe recipe, std::string_view choices) {
  for (const std::string& choice : splitList(choices, ",")) {
    const std::size_t equals = choice.find('=');
    if (equals == std::string::npos) {
      throw InputError("'" + choice +
                       "' is no change to a recipe: write NAME=VALUE, such as "
                       "timing=delayed or loss-scale=dynamic");
    }
    recipe = withChoice(std::move(recipe), choice.substr(0, equals), choice.substr(equals + 1));
    recipe.name += "," + choice;
  }
  return recipe;
}

Path recipeFileIn(const std::string& text) {
  const std::string name = text.substr(0, choicesStartIn(text));
  return findPreset(name) != nullptr ? "" : name;
}

Recipe recipeWithChoices(const std::string& text) {
  const std::size_t comma = choicesStartIn(text);
  const Recipe recipe = recipeNamed(text.substr(0, comma));
  return comma == std::string::npos ? recipe : withChoices(recipe, text.substr(comma + 1));
}

std::string changeText(const Recipe& before, const Recipe& after) {
  if (const auto preset = std::ranges::find(presets(), after, &Preset::recipe);
      preset != presets().end()) {
    return after.name;
  }
  std::vector<std::string> changes;
  std::map<std::string, Settings> earlier = layersOf(before);
  std::map<std::string, Settings> later = layersOf(after);
  for (const auto& [scope, settings] : earlier) {
    later.try_emplace(scope);
  }
  for (const auto& [scope, settings] : later) {
    addChanges(changes, scope, earlier[scope], settings);
  }
  for (const Field<TrainingRules>& field : trainingRuleFields().all) {
    if (field.get(before.training) != field.get(after.training)) {
      changes.push_back(field.info.name + " " + field.get(after.training));
    }
  }
  return fmt::to_string(fmt::join(changes, ", "));
}

bool isFp32(const Recipe& recipe) {
  const Format* fp32 = &formatNamed("fp32");
  const StorageRules& storage = recipe.training.storage;
  const bool storesFp32 = std::ranges::count(std::array{storage.weights, storage.gradients,
                                                        storage.momentum, storage.variance},
                                             fp32) == 4;
  return recipe.all.format == fp32 && storesFp32 &&
         std::ranges::all_of(layersOf(recipe), [&](const auto& layer) {
           return layer.second.format.value_or(fp32) == fp32;
         });
}

}  // namespace taper
