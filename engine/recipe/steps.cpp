#include "engine/recipe/steps.h"

#include <algorithm>
#include <array>
#include <ranges>

#include <fmt/core.h>

#include "engine/present/text.h"
#include "engine/recipe/steps/step_kinds.h"
#include "kernels/base/ascii.h"
#include "kernels/base/input_error.h"
#include "kernels/base/parallel.h"

namespace taper {
namespace {

/// Calls `visit` with the position of each row's first value, on all threads.
template <class Visit>
void forEachRowStart(std::size_t count, std::size_t columns, const Visit& visit) {
  constexpr std::size_t kRowsAtOnce = 32;
  const IndexRange rows{0, count / columns};
  parallelFor(rows.pieceCount(kRowsAtOnce), {}, [&](std::size_t index, std::size_t) {
    const IndexRange piece = rows.piece(index, kRowsAtOnce);
    for (std::size_t row = piece.begin; row < piece.end; ++row) {
      visit(row * columns);
    }
  });
}

void requireUsable(const RecipeStep& step, const std::string& site, Role role,
                   std::size_t columns) {
  const StepKind& kind = step.kind();
  if (!step.hasParameters() && (&kind != &gptqStep() || role == Role::Weight)) {
    throw InputError(fmt::format(
        "the recipe's {} of {} needs calibration; 'taper export' writes a model that has had it",
        kind.key, site));
  }
  if (step.hasParameters() && !kind.suits(step.parameters(), columns)) {
    throw InputError(fmt::format("the recipe's {} of {} has {} numbers, but it has {} channels",
                                 kind.key, site, step.parameters().size(), columns) +
                     "; they must be " + kind.accepted);
  }
}

}  // namespace

std::span<const StepKind* const> stepKinds() {
  static const std::array kKinds{&smoothingStep(), &hadamardStep(),    &centringStep(),
                                 &outliersStep(),  &staticScaleStep(), &gptqStep()};
  return kKinds;
}

RecipeStep RecipeStep::fitted(const StepKind& kind, StepParameters parameters) {
  RecipeStep step(kind);
  step.parameters_ = std::make_shared<const StepParameters>(std::move(parameters));
  return step;
}

RecipeStep RecipeStep::whereItHelps(const StepKind& kind, std::optional<float> amount) {
  RecipeStep step(kind, amount);
  step.isOptional_ = true;
  return step;
}

std::size_t RecipeStep::parameterSize() const {
  return std::ranges::all_of(parameters(), [](float own) { return roundToBf16(own) == own; }) ? 2
                                                                                              : 4;
}

bool RecipeStep::operator==(const RecipeStep& other) const {
  return kind_ == other.kind_ && amount_ == other.amount_ && isOptional_ == other.isOptional_ &&
         (parameters_ == other.parameters_ || std::ranges::equal(parameters(), other.parameters()));
}

void addStep(RecipeSteps& steps, const RecipeStep& step) {
  std::erase_if(steps, [&step](const RecipeStep& own) { return &own.kind() == &step.kind(); });
  steps.push_back(step);
  std::ranges::sort(
      steps, {}, [](const RecipeStep& own) { return std::ranges::find(stepKinds(), &own.kind()); });
}

const RecipeStep* findStep(const RecipeSteps& steps, const StepKind& kind) {
  const auto found =
      std::ranges::find(steps, &kind, [](const RecipeStep& own) { return &own.kind(); });
  return found != steps.end() ? &*found : nullptr;
}

RecipeSteps withParameters(RecipeSteps steps) {
  std::erase_if(steps, [](const RecipeStep& own) { return !own.hasParameters(); });
  return steps;
}

RecipeStep stepFromText(std::string_view text) {
  const std::string key(text.substr(0, text.find(':')));
  const auto found =
      std::ranges::find(stepKinds(), key == "centering" ? "centring" : key, &StepKind::key);
  if (found == stepKinds().end()) {
    std::vector<std::string> keys(stepKinds().size());
    std::ranges::transform(stepKinds(), keys.begin(), &StepKind::key);
    throw InputError(fmt::format("there is no step '{}'; the steps are {}", key, listText(keys)));
  }
  const StepKind& kind = **found;
  if (key.size() == text.size()) {
    return RecipeStep(kind);
  }
  if (!kind.amounts) {
    throw InputError(key + " takes no number");
  }
  const auto [least, most] = *kind.amounts;
  const float amount = parseNumber<float>(text.substr(key.size() + 1)).value_or(kNan);
  if (!std::isfinite(amount) || amount < least || amount > most) {
    throw InputError(fmt::format("{} takes a number from {} to {}, not '{}'", key, least, most,
                                 text.substr(key.size() + 1)));
  }
  return RecipeStep(kind, amount);
}

std::string stepsText(const RecipeSteps& steps, const std::string& separator) {
  std::string text;
  for (const RecipeStep& step : steps) {
    text += separator + step.kind().adjective;
  }
  return text;
}

SteppedValues afterSteps(const RecipeSteps& steps, const std::string& site, Role role,
                         std::vector<float> values, std::size_t columns) {
  SteppedValues result{std::move(values)};
  for (const RecipeStep& step : steps) {
    requireUsable(step, site, role, columns);
    if (!step.hasParameters()) {
      continue;
    }
    if (std::ranges::count(step.kind().simulated, role) > 0) {
      result.aside.resize(result.values.size());
    }
    forEachRowStart(result.values.size(), columns, [&](std::size_t first) {
      step.kind().apply(
          step.parameters(), role, {&result.values[first], columns},
          result.aside.empty() ? std::span<float>() : std::span(&result.aside[first], columns));
    });
  }
  return result;
}

void undoSteps(const RecipeSteps& steps, Role role, std::span<float> values, std::size_t columns) {
  for (const RecipeStep& step : steps | std::views::reverse) {
    if (step.kind().undo != nullptr) {
      forEachRowStart(values.size(), columns, [&](std::size_t first) {
        step.kind().undo(step.parameters(), role, values.subspan(first, columns));
      });
    }
  }
}

}  // namespace taper
