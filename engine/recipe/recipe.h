#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/recipe/quantization.h"
#include "engine/recipe/steps.h"
#include "engine/recipe/training_rules.h"

namespace taper {

/// Settings for the tensors whose names match a pattern.
struct Override {
  std::string pattern;
  Settings settings;
  std::optional<Role> role;  ///< Replaces the role that was read or guessed.
  RecipeSteps steps;

  /// Matches by `matchesPattern`, with or without a recording's step and a model's prefix on either
  /// side. A pattern that names one step does not apply to a tensor of another step.
  bool appliesTo(const std::string& name) const;

  bool operator==(const Override&) const = default;
};

/// Names the data that a recipe was calibrated on, so that GPTQ can give the same weights again. It
/// holds none of that data.
struct CalibrationRecord {
  std::string data;  ///< The full path. A model folder leaves it out.
  std::string columns;
  std::string standardizeBy;
  std::size_t context = 0;
  std::vector<std::size_t> starts;  ///< Where each window starts.
  std::string checksum;             ///< Of what the model saw of those windows.

  bool operator==(const CalibrationRecord&) const = default;
};

/// What a network does under a recipe.
enum class RecipeUse : std::uint8_t {
  Training,
  Inference,
  /// Training whose forward pass is that of inference, and whose gradients are not quantized.
  Distillation,
};

/// A recipe says how every tensor of a model is quantized. The settings of a tensor's role are laid
/// over `all`, and then those of each override that matches, in order.
struct Recipe {
  std::string name;
  Settings all;
  std::map<Role, Settings> roles;
  std::vector<Override> overrides;
  TrainingRules training;
  /// Whether inference follows the rules of Taper's own kernels, as training always does.
  bool followsKernels = false;
  std::optional<CalibrationRecord> calibration;

  Role roleOf(const Tensor& tensor) const;
  Settings settingsFor(const Tensor& tensor) const;
  /// Returns the quantization that `planSite` gives a tensor of a file.
  Quantization quantizationFor(const Tensor& tensor) const;
  /// Returns, for each kind of step, that of the last override that matches and has one.
  RecipeSteps stepsFor(const std::string& tensorName) const;
  /// Returns the kind of the first step that any override has, or null.
  const StepKind* firstStepKind() const;
  /// Returns a notice that steps act only where a model runs. It is empty if there are no steps.
  std::string stepsNotice() const;
  /// Returns whether an override with a pattern other than "*" gives this tensor a format.
  bool namesFormatOf(const std::string& tensorName) const;

  /// Lays settings over those of the pattern's override, and moves that override to the end, where
  /// no other overrules it.
  void setOverride(const std::string& pattern, const Settings& settings);
  /// Returns this recipe with `top` laid over the settings of every tensor.
  Recipe with(const Settings& top) const;

  bool operator==(const Recipe&) const = default;
};

/// Returns the recipe without the steps that have no parameters, so that it runs without fitting.
Recipe withoutUnfittedSteps(Recipe recipe);

/// Returns the recipe without GPTQ, which has no meaning for weights that have been trained since.
Recipe withoutGptq(Recipe recipe);

/// Returns whether a name is the pattern itself, or matches it as a shell glob in which `*` crosses
/// dots and slashes.
bool matchesPattern(const std::string& pattern, const std::string& name);

/// Returns whether any of the patterns matches the name. An empty list selects every name.
bool isSelectedBy(const std::vector<std::string>& patterns, const std::string& name);

/// Returns whether a pattern can match more than one name.
bool hasWildcards(const std::string& pattern);

/// Turns a typed filter into a pattern. A filter without wildcards matches any part of a name.
std::string patternOfFilter(const std::string& filter);

/// Returns the pattern that matches only this name, by escaping its special characters.
std::string patternFor(const std::string& name);

/// Returns a pattern that matches one tensor at every step of a recording, and in its model.
std::string overridePatternFor(const std::string& name);

}  // namespace taper
