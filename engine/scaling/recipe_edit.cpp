#include "engine/scaling/recipe_edit.h"

#include <algorithm>
#include <limits>

#include "kernels/float_bits.h"

namespace taper {
namespace {

Override& overrideFor(Recipe& recipe, const std::string& pattern) {
  const auto found = std::ranges::find(recipe.overrides, pattern, &Override::pattern);
  return found != recipe.overrides.end() ? *found
                                         : recipe.overrides.emplace_back(Override{pattern});
}

Settings& layerOf(Recipe& recipe, const Scope& scope) {
  if (const Role* role = std::get_if<Role>(&scope)) {
    return recipe.roles[*role];
  }
  const std::string* pattern = std::get_if<std::string>(&scope);
  return pattern != nullptr ? overrideFor(recipe, *pattern).settings : recipe.all;
}

const Tensor* firstMatch(const std::string& pattern, const Dataset& dataset) {
  const auto found = std::ranges::find_if(
      dataset.tensors, [&](const Tensor& tensor) { return matchesPattern(pattern, tensor.name); });
  return found != dataset.tensors.end() ? &*found : nullptr;
}

/// The layers that lie over `scope`'s own and apply to some of its tensors alone.
std::vector<Settings*> narrowerLayers(Recipe& recipe, const Scope& scope, const Dataset& dataset) {
  std::vector<Settings*> layers;
  const bool everything = std::holds_alternative<std::monostate>(scope);
  const Role* role = std::get_if<Role>(&scope);
  for (auto& [layerRole, settings] : recipe.roles) {
    if (everything) {
      layers.push_back(&settings);
    }
  }
  for (Override& entry : recipe.overrides) {
    const Tensor* tensor = role != nullptr ? firstMatch(entry.pattern, dataset) : nullptr;
    if (everything || (tensor != nullptr && recipe.roleOf(*tensor) == *role)) {
      layers.push_back(&entry.settings);
    }
  }
  return layers;
}

/// A recipe that was changed is no longer the preset or the file that it was named after.
Recipe tidied(Recipe recipe) {
  std::erase_if(recipe.roles, [](const auto& entry) { return entry.second == Settings{}; });
  std::erase_if(recipe.overrides,
                [](const Override& entry) { return entry.settings == Settings{} && !entry.role; });
  recipe.name.clear();
  return recipe;
}

}  // namespace

Settings settingsIn(const Recipe& recipe, const Scope& scope, const Dataset& dataset) {
  const std::string* pattern = std::get_if<std::string>(&scope);
  if (const Tensor* tensor = pattern != nullptr ? firstMatch(*pattern, dataset) : nullptr) {
    return recipe.settingsFor(*tensor);
  }
  Recipe copy = recipe;
  Settings settings = recipe.all;
  settings.overlay(layerOf(copy, scope));
  return settings;
}

Recipe edited(Recipe recipe, const Scope& scope, const Settings& change, const Dataset& dataset) {
  const bool newFormat =
      change.format && *change.format != &settingsIn(recipe, scope, dataset).formatOrDefault();
  const auto dropTuning = [&](Settings& layer) {
    if (newFormat) {
      layer.target.reset();
    }
    if (newFormat || change.scaling || change.clip) {
      layer.scale.reset();
    }
  };
  for (Settings* layer : narrowerLayers(recipe, scope, dataset)) {
    if (!layer->format) {
      dropTuning(*layer);
    }
  }
  Settings& own = layerOf(recipe, scope);
  dropTuning(own);
  own.overlay(change);
  return tidied(std::move(recipe));
}

Recipe cleared(Recipe recipe, const Scope& scope, const SettingField* setting) {
  Settings& layer = layerOf(recipe, scope);
  if (setting != nullptr) {
    setting->parse(layer, "");
  } else if (const std::string* pattern = std::get_if<std::string>(&scope)) {
    overrideFor(recipe, *pattern) = {*pattern};
  } else {
    layer = {};
  }
  return tidied(std::move(recipe));
}

Recipe withRole(Recipe recipe, const std::string& pattern, Role role) {
  overrideFor(recipe, pattern).role = role;
  return tidied(std::move(recipe));
}

Recipe withBestScales(const Recipe& recipe, const Scope& scope, const Dataset& dataset) {
  Settings change{.clip = Clip{Clip::Kind::Mse}};
  if (settingsIn(recipe, scope, dataset).scaling == Scaling{Scaling::Kind::None}) {
    change.scaling = Scaling{Scaling::Kind::Tensor};
  }
  return edited(recipe, scope, change, dataset);
}

Recipe withScaleMoved(const Recipe& recipe, const Tensor& tensor, std::optional<float> scale,
                      double factor, const Dataset& dataset) {
  const auto moved = [factor](float value) {
    return std::clamp(narrowToFloat(value * factor), std::numeric_limits<float>::min(), kFloatMax);
  };
  const Settings change = scale ? Settings{.scale = moved(*scale)}
                                : Settings{.target = moved(recipe.quantizationFor(tensor).target)};
  return edited(recipe, patternFor(tensor.name), change, dataset);
}

}  // namespace taper
