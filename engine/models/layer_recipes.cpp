#include "engine/models/layer_recipes.h"

#include "engine/recipe/presets.h"

namespace taper {
namespace {

std::string patternOf(const std::string& layer, Role role) {
  return patternFor(SiteId::of(layer, role).name);
}

/// The pattern also matches the layer's bias and gradients, to which steps do not apply.
std::string patternOfLayer(const std::string& layer) {
  return patternFor(layer) + ".*";
}

}  // namespace

void setForTensor(Recipe& recipe, const std::string& layer, Role role, const Settings& settings) {
  recipe.setOverride(patternOf(layer, role), settings);
}

void widen(Recipe& recipe, const std::string& layer, const Format& format) {
  setSteps(recipe, layer, {});
  for (const Role role : {Role::Weight, Role::Activation}) {
    std::erase_if(recipe.overrides, [&](const Override& entry) {
      return entry.pattern == patternOf(layer, role) && entry.steps.empty();
    });
    Settings settings{.format = &format};
    const Quantization left =
        recipe.with(settings).quantizationFor({.name = SiteId::of(layer, role).name, .role = role});
    if (left.scaling.kind != Scaling::Kind::None) {
      settings.scaling = Scaling{Scaling::Kind::None};
    }
    if (left.rule.mode != format.defaultRounding) {
      settings.rounding = format.defaultRounding;
    }
    setForTensor(recipe, layer, role, settings);
  }
}

void setSteps(Recipe& recipe, const std::string& layer, RecipeSteps steps) {
  const std::string pattern = patternOfLayer(layer);
  for (Override& entry : recipe.overrides) {
    entry.steps = entry.pattern == pattern ? RecipeSteps() : entry.steps;
  }
  std::erase(recipe.overrides, Override{pattern});
  if (!steps.empty()) {
    recipe.overrides.push_back({.pattern = pattern, .steps = std::move(steps)});
  }
}

void copyLayer(Recipe& recipe, const Recipe& other, const std::string& layer, const SiteId& weights,
               const SiteId& input) {
  setSteps(recipe, layer, other.stepsFor(weights.name));
  for (const SiteId& site : {weights, input}) {
    std::erase_if(recipe.overrides, [&](const Override& entry) {
      return entry.pattern == patternFor(site.name) && entry.steps.empty();
    });
    const Settings wanted = settingsOf(quantizationAt(other, site));
    for (const Field<Settings>& field : settingFields().all) {
      if (field.isSet(wanted) &&
          field.get(wanted) != field.get(settingsOf(quantizationAt(recipe, site)))) {
        Settings one;
        field.overlay(wanted, one);
        setForTensor(recipe, layer, site.role, one);
      }
    }
  }
}

Recipe withOnly(const Recipe& recipe, const LayerEntry& layer, const Sites& sites) {
  Recipe result = recipeNamed("fp32");
  result.followsKernels = recipe.followsKernels;
  result.calibration = recipe.calibration;
  for (const std::size_t index : {layer.weightSite, layer.inputSite}) {
    const SiteId& site = sites.ids()[index];
    result.overrides.push_back({.pattern = patternFor(site.name),
                                .settings = settingsOf(quantizationAt(recipe, site)),
                                .steps = recipe.stepsFor(site.name)});
  }
  return result;
}

}  // namespace taper
