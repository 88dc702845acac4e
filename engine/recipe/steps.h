#pragma once

// A *step* is done to a linear layer before its operands are rounded, so that rounding costs less.
// It is *fitted* to a model on calibration data, which gives it its parameters.

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "datasets/tensor/roles.h"

namespace taper {

/// What calibration saw of a layer, with a number for each of its inputs.
struct ChannelStatistics {
  // These two are measured before any step, and the others after the earlier steps.
  std::vector<float> inputMaxima;
  std::vector<float> weightMaxima;
  std::vector<float> means;  ///< These leave out the few rows with the largest values.
  std::vector<float> inputSquares;
  std::vector<float> weightSquares;
};

using StepParameters = std::vector<float>;

/// What one kind of step does.
struct StepKind {
  /// Its key in a recipe, and the suffix of its parameters' tensor in a saved model.
  std::string key;
  std::string adjective;  ///< Describes a tensor after the step: "smoothed".
  /// The range of the one number that steers its fitting. It is empty if there is none.
  std::optional<std::pair<float, float>> amounts;
  /// The operands that the CPU must round, since no product of Taper's does this step.
  std::vector<Role> simulated;

  // The rest is for kinds that have parameters.
  std::string accepted;  ///< Describes the valid parameters, for error messages.
  /// Whether the parameters are valid for a layer with this many inputs.
  bool (*suits)(std::span<const float> parameters, std::size_t inputs) = nullptr;
  /// Returns the parameters that are worth trying. Calibration keeps those of least error.
  std::vector<StepParameters> (*candidates)(const ChannelStatistics& seen,
                                            std::optional<float> amount) = nullptr;
  /// Changes one token's input, or one output's weights. What it adds to `aside` is not rounded.
  void (*apply)(std::span<const float> parameters, Role role, std::span<float> row,
                std::span<float> aside) = nullptr;
  /// Inverts `apply`. It is null for a step that only sets values aside.
  void (*undo)(std::span<const float> parameters, Role role, std::span<float> row) = nullptr;
};

/// Returns all kinds of step, in the order in which they act.
std::span<const StepKind* const> stepKinds();

/// A kind of step for some layers, with its parameters once it is fitted. It is cheap to copy.
class RecipeStep {
public:
  /// Makes a step that is still to be fitted.
  explicit RecipeStep(const StepKind& kind, std::optional<float> amount = std::nullopt)
      : kind_(&kind), amount_(amount) {}
  static RecipeStep fitted(const StepKind& kind, StepParameters parameters);
  /// Makes a step that fitting keeps only in the layers whose error it lowers.
  static RecipeStep whereItHelps(const StepKind& kind, std::optional<float> amount = std::nullopt);

  const StepKind& kind() const { return *kind_; }
  std::optional<float> amount() const { return amount_; }
  bool isOptional() const { return isOptional_; }
  bool hasParameters() const { return parameters_ != nullptr; }
  std::span<const float> parameters() const {
    return parameters_ ? std::span(*parameters_) : std::span<const float>();
  }
  /// Returns the bytes of one stored parameter: 2 if BF16 holds them all, or else 4.
  std::size_t parameterSize() const;

  bool operator==(const RecipeStep& other) const;

private:
  const StepKind* kind_;
  std::optional<float> amount_;
  bool isOptional_ = false;
  std::shared_ptr<const StepParameters> parameters_;
};

/// Holds at most one step of each kind, in the order of `stepKinds`.
using RecipeSteps = std::vector<RecipeStep>;

/// Puts a step in its place among the others, and drops an earlier one of its kind.
void addStep(RecipeSteps& steps, const RecipeStep& step);
/// Returns the step of this kind, or null.
const RecipeStep* findStep(const RecipeSteps& steps, const StepKind& kind);
/// Returns the steps that have parameters, which are those that change a tensor's values.
RecipeSteps withParameters(RecipeSteps steps);

/// Parses a step that is to be fitted, as "gptq" or "outliers:0.02". Throws InputError.
RecipeStep stepFromText(std::string_view text);
/// Returns the steps' adjectives, each after `separator`: ", smoothed".
std::string stepsText(const RecipeSteps& steps, const std::string& separator);

/// A matrix with a column for each input of a layer, after the layer's steps.
struct SteppedValues {
  std::vector<float> values;
  std::vector<float> aside;  ///< Added to the values once they are rounded. It may be empty.
};

/// Applies steps to the values of the site of this name. Throws InputError if they do not fit the
/// columns, or are not fitted.
SteppedValues afterSteps(const RecipeSteps& steps, const std::string& site, Role role,
                         std::vector<float> values, std::size_t columns);
/// Takes values, with what was set aside added, back to the layer's own inputs.
void undoSteps(const RecipeSteps& steps, Role role, std::span<float> values, std::size_t columns);

}  // namespace taper
