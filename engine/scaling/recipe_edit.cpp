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

/// Removes the scales by hand within a scope if its format or its rule for scales is new, and the
/// targets if its format is. Tensors with a format of their own keep theirs.
void dropTuning(Recipe& recipe, const Scope& scope, bool newFormat, bool newRule,
                const Dataset& dataset) {
  Settings& own = layerOf(recipe, scope);
  std::vector<Settings*> layers = narrowerLayers(recipe, scope, dataset);
  std::erase_if(layers, [](const Settings* layer) { return layer->format.has_value(); });
  layers.push_back(&own);
  for (Settings* layer : layers) {
    if (newFormat) {
      layer->target.reset();
    }
    if (newFormat || newRule) {
      layer->scale.reset();
    }
  }
}

/// A recipe that was changed is no longer the preset or the file that it was named after.
Recipe tidied(Recipe recipe) {
  std::erase_if(recipe.roles, [](const auto& entry) { return entry.second == Settings{}; });
  std::erase_if(recipe.overrides,
                [](const Override& entry) { return entry.settings == Settings{} && !entry.role; });
  recipe.name.clear();
  return recipe;
}

/// The settings in force in a scope, before narrower ones.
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

Settings settingsOf(const Quantization& quantization) {
  return {.format = quantization.format,
          .scaling = quantization.scaling,
          .axes = quantization.axes,
          .target = quantization.target,
          .scale = quantization.scale,
          .pow2 = quantization.pow2,
          .clip = quantization.clip,
          .mxRule = quantization.mxRule,
          .rounding = quantization.rule.mode,
          .overflow = quantization.rule.overflow,
          .nanToZero = quantization.rule.nanToZero,
          .seed = quantization.rule.seed};
}

Settings adjustableIn(const Quantization& quantization) {
  using Kind = Scaling::Kind;
  Settings settings = settingsOf(quantization);
  const auto keepIf = [](auto& setting, bool matters) {
    if (!matters) {
      setting.reset();
    }
  };
  const bool ownScales = quantization.format->isBlockFormat();
  const Kind kind = quantization.scaling.kind;
  const bool scaled = !ownScales && kind != Kind::None;
  settings.scale = 1;
  keepIf(settings.scaling, !ownScales);
  keepIf(settings.axes, kind != Kind::None && kind != Kind::Tensor);
  keepIf(settings.target, scaled && quantization.clip.kind != Clip::Kind::Mse);
  keepIf(settings.scale, !ownScales);
  keepIf(settings.pow2, scaled);
  keepIf(settings.clip, scaled);
  keepIf(settings.mxRule, quantization.format->scaleKind == ScaleKind::Mx);
  keepIf(settings.seed, quantization.rule.mode == Rounding::Stochastic);
  return settings;
}

}  // namespace

ScopeView viewOf(const Recipe& recipe, const Scope& scope, const Dataset& dataset) {
  const std::string* pattern = std::get_if<std::string>(&scope);
  const Tensor* tensor = pattern != nullptr ? firstMatch(*pattern, dataset) : nullptr;
  const Recipe without = cleared(recipe, scope);
  ScopeView view{.chosen = settingsIn(recipe, scope, dataset),
                 .hasOwnSettings = without != tidied(recipe)};
  if (tensor != nullptr) {
    view.role = recipe.roleOf(*tensor);
  } else if (const Role* role = std::get_if<Role>(&scope)) {
    view.role = *role;
  }
  const Quantization quantization = resolve(view.chosen, tensor != nullptr ? *tensor : Tensor{},
                                            view.role.value_or(Role::Weight));
  view.inEffect = settingsOf(quantization);
  view.adjustable = adjustableIn(quantization);
  if (tensor == nullptr) {
    view.inEffect.axes.reset();
  }
  return view;
}

Recipe edited(Recipe recipe, const Scope& scope, const Settings& change, const Dataset& dataset) {
  const bool newFormat =
      change.format && *change.format != &settingsIn(recipe, scope, dataset).formatOrDefault();
  dropTuning(recipe, scope, newFormat, change.scaling || change.clip, dataset);
  layerOf(recipe, scope).overlay(change);
  return tidied(std::move(recipe));
}

Recipe withSetting(Recipe recipe, const Scope& scope, const SettingField& setting,
                   const std::string& text, const Dataset& dataset) {
  Settings change;
  if (!text.empty()) {
    setting.set(change, text);
    return edited(std::move(recipe), scope, change, dataset);
  }
  Settings rest;
  for (const SettingField& field : settingFields()) {
    if (&field != &setting) {
      field.copy(layerOf(recipe, scope), rest);
    }
  }
  const Format* before = &settingsIn(recipe, scope, dataset).formatOrDefault();
  layerOf(recipe, scope) = rest;
  dropTuning(recipe, scope, before != &settingsIn(recipe, scope, dataset).formatOrDefault(), false,
             dataset);
  return tidied(std::move(recipe));
}

Recipe cleared(Recipe recipe, const Scope& scope) {
  if (const std::string* pattern = std::get_if<std::string>(&scope)) {
    overrideFor(recipe, *pattern) = {*pattern};
  } else {
    layerOf(recipe, scope) = {};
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
