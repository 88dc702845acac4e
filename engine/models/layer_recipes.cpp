#include "engine/models/layer_recipes.h"

#include <algorithm>
#include <map>

#include <fmt/ranges.h>

#include "engine/recipe/presets.h"

namespace taper {
namespace {

std::string patternOf(const std::string& layer, Role role) {
  return SiteId::of(layer, role).name;
}

/// The pattern also matches the layer's bias and gradients, to which steps do not apply.
std::string patternOfLayer(const std::string& layer) {
  return layer + ".*";
}

std::string foldedName(const std::string& layer, Folding folding) {
  std::vector<std::string> parts = splitList(layer, ".");
  for (std::size_t index = 1; index < parts.size(); ++index) {
    if (parseNumber<std::size_t>(parts[index]) &&
        (folding == Folding::ExpertsAndLayers || parts[index - 1] == "experts")) {
      parts[index] = "*";
    }
  }
  return fmt::to_string(fmt::join(parts, "."));
}

bool treatsAlike(const Recipe& recipe, const std::string& layer, const std::string& other) {
  return std::ranges::all_of(std::array{Role::Weight, Role::Activation}, [&](Role role) {
    const Tensor own{.name = patternOf(layer, role), .role = role};
    const Tensor theirs{.name = patternOf(other, role), .role = role};
    return recipe.settingsFor(own) == recipe.settingsFor(theirs) &&
           recipe.stepsFor(own.name) == recipe.stepsFor(theirs.name);
  });
}

}  // namespace

std::vector<std::string> foldedLayers(std::span<const std::string> layers, Folding folding,
                                      std::initializer_list<const Recipe*> recipes,
                                      std::span<const std::string> others) {
  std::map<std::string, std::vector<std::string>> sets;
  for (const std::string& layer : layers) {
    sets[foldedName(layer, folding)].push_back(layer);
  }
  std::vector<std::string> names;
  for (const auto& entry : sets) {
    const auto isAlike = [&](const std::string& layer) {
      return std::ranges::all_of(
          recipes, [&](const Recipe* own) { return treatsAlike(*own, layer, entry.first); });
    };
    if (std::ranges::all_of(entry.second, isAlike) &&
        std::ranges::none_of(others, std::bind_front(matchesPattern, entry.first))) {
      names.push_back(entry.first);
    } else {
      names.insert(names.end(), entry.second.begin(), entry.second.end());
    }
  }
  return names;
}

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

void copyLayer(Recipe& recipe, const Recipe& other, const std::string& layer) {
  setSteps(recipe, layer, other.stepsFor(patternOf(layer, Role::Weight)));
  for (const SiteId& site :
       {SiteId::of(layer, Role::Weight), SiteId::of(layer, Role::Activation)}) {
    std::erase_if(recipe.overrides, [&](const Override& entry) {
      return entry.pattern == site.name && entry.steps.empty();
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
