#include "engine/scaling/recipe.h"

#include <algorithm>

#include <fnmatch.h>

namespace taper {
namespace {

bool isSpecial(char c) {
  return c == '*' || c == '?' || c == '[' || c == '\\';
}

}  // namespace

bool matchesPattern(const std::string& pattern, const std::string& name) {
  // What a filter asks at every key, and many times as fast as fnmatch.
  if (pattern.size() >= 2 && pattern.starts_with('*') && pattern.ends_with('*')) {
    const std::string_view part = std::string_view(pattern).substr(1, pattern.size() - 2);
    if (std::ranges::none_of(part, isSpecial)) {
      return name.find(part) != std::string::npos;
    }
  }
  return pattern == name || (std::ranges::any_of(pattern, isSpecial) &&
                             ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0);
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

Role Recipe::roleOf(const Tensor& tensor) const {
  Role role = tensor.role;
  for (const Override& entry : overrides) {
    if (entry.role && matchesPattern(entry.pattern, tensor.name)) {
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
    if (matchesPattern(entry.pattern, tensor.name)) {
      settings.overlay(entry.settings);
    }
  }
  return settings;
}

Quantization Recipe::quantizationFor(const Tensor& tensor) const {
  return resolve(settingsFor(tensor), tensor, roleOf(tensor));
}

Smoothing Recipe::smoothingFor(const std::string& tensorName) const {
  Smoothing smoothing;
  for (const Override& entry : overrides) {
    if (entry.smoothing && matchesPattern(entry.pattern, tensorName)) {
      smoothing = entry.smoothing;
    }
  }
  return smoothing;
}

bool Recipe::smooths() const {
  return std::ranges::any_of(overrides, [](const Override& entry) { return !!entry.smoothing; });
}

Recipe Recipe::with(const Settings& top) const {
  Recipe recipe = *this;
  recipe.overrides.push_back({"*", top});
  return recipe;
}

}  // namespace taper
