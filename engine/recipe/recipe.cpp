#include "engine/recipe/recipe.h"

#include <algorithm>

#include <fnmatch.h>

#include "datasets/tensor/tensor_names.h"
#include "engine/recipe/site_plan.h"
#include "engine/recipe/steps/step_kinds.h"

namespace taper {
namespace {

bool isSpecial(char c) {
  return c == '*' || c == '?' || c == '[' || c == '\\';
}

}  // namespace

bool matchesPattern(const std::string& pattern, const std::string& name) {
  // A filter asks for "*part*" at every keystroke, and `find` is many times as fast as fnmatch.
  if (pattern.size() >= 2 && pattern.starts_with('*') && pattern.ends_with('*')) {
    const std::string_view part = std::string_view(pattern).substr(1, pattern.size() - 2);
    if (std::ranges::none_of(part, isSpecial)) {
      return name.find(part) != std::string::npos;
    }
  }
  return pattern == name || (std::ranges::any_of(pattern, isSpecial) &&
                             ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0);
}

bool isSelectedBy(const std::vector<std::string>& patterns, const std::string& name) {
  return patterns.empty() || std::ranges::any_of(patterns, [&name](const std::string& pattern) {
           return matchesPattern(pattern, name);
         });
}

bool hasWildcards(const std::string& pattern) {
  for (std::size_t i = 0; i < pattern.size(); i += pattern[i] == '\\' ? 2 : 1) {
    if (pattern[i] != '\\' && isSpecial(pattern[i])) {
      return true;
    }
  }
  return false;
}

std::string patternOfFilter(const std::string& filter) {
  return std::ranges::any_of(filter, isSpecial) ? filter : "*" + filter + "*";
}

std::string patternFor(const std::string& name) {
  std::string pattern;
  for (const char c : name) {
    if (isSpecial(c)) {
      pattern += '\\';
    }
    pattern += c;
  }
  return pattern;
}

std::string overridePatternFor(const std::string& name) {
  return patternFor(std::string(withoutStep(name)));
}

bool Override::appliesTo(const std::string& name) const {
  // A tuned recipe has hundreds of literal patterns, so those are compared without making copies.
  const std::size_t special = pattern.find_first_of("*?[\\");
  const bool isLiteral = special == std::string::npos;
  const bool isPrefix = special + 1 == pattern.size() && pattern.ends_with('*');
  const auto matches = [&](std::string_view own, std::string_view other) {
    if (isLiteral || own.empty()) {
      return own == other;
    }
    // Most patterns fail on what precedes their first wildcard.
    if (!other.starts_with(own.substr(0, own.find_first_of("*?[\\")))) {
      return false;
    }
    // Without its prefix, a pattern must not start with a wildcard: "model.*" is not for "lm_head".
    const bool isBare =
        own.size() < pattern.size() && own.front() != '\\' && isSpecial(own.front());
    return !isBare && (isPrefix ? other.starts_with(own.substr(0, own.size() - 1))
                                : matchesPattern(std::string(own), std::string(other)));
  };
  if (matches(pattern, name)) {
    return true;
  }
  const std::string_view own = withoutStep(pattern);
  const std::string_view other = withoutStep(name);
  if (own.size() < pattern.size() && other.size() < name.size()) {
    return false;
  }
  return matches(own, other) || matches(withoutModelPrefix(own), withoutModelPrefix(other));
}

Role Recipe::roleOf(const Tensor& tensor) const {
  Role role = tensor.role;
  for (const Override& entry : overrides) {
    if (entry.role && entry.appliesTo(tensor.name)) {
      role = *entry.role;
    }
  }
  return role;
}

Settings Recipe::settingsFor(const Tensor& tensor) const {
  Settings settings = all;
  if (const auto ofRole = roles.find(roleOf(tensor)); ofRole != roles.end()) {
    settings.overlay(ofRole->second);
  }
  for (const Override& entry : overrides) {
    if (entry.appliesTo(tensor.name)) {
      settings.overlay(entry.settings);
    }
  }
  return settings;
}

Quantization Recipe::quantizationFor(const Tensor& tensor) const {
  return planSite(*this, tensor).quantization;
}

RecipeSteps Recipe::stepsFor(const std::string& tensorName) const {
  RecipeSteps steps;
  for (const Override& entry : overrides) {
    if (!entry.steps.empty() && entry.appliesTo(tensorName)) {
      for (const RecipeStep& step : entry.steps) {
        addStep(steps, step);
      }
    }
  }
  return steps;
}

const StepKind* Recipe::firstStepKind() const {
  const auto found =
      std::ranges::find_if(overrides, [](const Override& entry) { return !entry.steps.empty(); });
  return found != overrides.end() ? &found->steps.front().kind() : nullptr;
}

std::string Recipe::stepsNotice() const {
  const StepKind* kind = firstStepKind();
  return kind == nullptr
             ? ""
             : "The recipe's " + kind->key +
                   " acts only where a model runs; here tensors are quantized as they are stored";
}

bool Recipe::namesFormatOf(const std::string& tensorName) const {
  return std::ranges::any_of(overrides, [&](const Override& entry) {
    return entry.pattern != "*" && entry.settings.format && entry.appliesTo(tensorName);
  });
}

void Recipe::setOverride(const std::string& pattern, const Settings& settings) {
  Override entry{pattern};
  if (const auto old = std::ranges::find(overrides, pattern, &Override::pattern);
      old != overrides.end()) {
    entry = *old;
    overrides.erase(old);
  }
  entry.settings.overlay(settings);
  if (entry != Override{pattern}) {
    overrides.push_back(entry);
  }
}

Recipe Recipe::with(const Settings& top) const {
  Recipe recipe = *this;
  recipe.overrides.push_back({"*", top});
  return recipe;
}

Recipe withoutGptq(Recipe recipe) {
  for (Override& entry : recipe.overrides) {
    std::erase_if(entry.steps, [](const RecipeStep& step) { return &step.kind() == &gptqStep(); });
  }
  std::erase_if(recipe.overrides, [](const Override& own) { return own == Override{own.pattern}; });
  recipe.calibration.reset();
  return recipe;
}

Recipe withoutUnfittedSteps(Recipe recipe) {
  for (Override& entry : recipe.overrides) {
    entry.steps = withParameters(entry.steps);
  }
  return recipe;
}

}  // namespace taper
