#include "engine/training/run_record.h"

#include <algorithm>

#include "engine/recipe/recipe_choices.h"

namespace taper {

std::size_t RunRecord::count(Mark::Kind kind) const {
  return std::ranges::count(marks, kind, &Mark::kind);
}

double RunRecord::medianMs() const {
  std::vector<double> times;
  for (const StepRecord& step : std::span(steps).last(std::min<std::size_t>(steps.size(), 200))) {
    times.push_back(step.milliseconds);
  }
  return times.empty() ? kNan : quantile(times, 0.5);
}

double RunRecord::meanLoss(std::size_t end, std::size_t count) const {
  end = std::min(end, steps.size());
  count = std::min(count, end);
  double sum = 0;
  for (const StepRecord& step : std::span(steps).subspan(end - count, count)) {
    sum += step.loss;
  }
  return count > 0 ? sum / static_cast<double>(count) : kNan;
}

Validation RunRecord::latestValidation() const {
  if (hasStopped() || (!result && validations.empty())) {
    return {kNan, kNan, kNan};
  }
  return result ? *result : validations.back();
}

std::span<const RunRecord> TrainingRecord::runsOf(std::size_t recipe) const {
  return std::span(runs).subspan(recipe * seedCount(), seedCount());
}

std::size_t TrainingRecord::step() const {
  std::optional<std::size_t> least;
  std::size_t greatest = 0;
  for (const RunRecord& run : runs) {
    greatest = std::max(greatest, run.steps.size());
    if (!run.hasStopped()) {
      least = std::min(least.value_or(greatest), run.steps.size());
    }
  }
  return least.value_or(greatest);
}

bool TrainingRecord::isOver() const {
  return std::ranges::all_of(runs, &RunRecord::isOver);
}

std::optional<std::size_t> TrainingRecord::reference() const {
  // A distilled model's loss is its distance from FP32 already.
  if (settings.use() == RecipeUse::Distillation) {
    return std::nullopt;
  }
  const auto found = std::ranges::find_if(recipes, isFp32, &RecipeRecord::recipe);
  return found != recipes.end() ? std::optional(found - recipes.begin()) : std::nullopt;
}

const RunRecord* TrainingRecord::referenceOf(const RunRecord& run) const {
  const std::optional<std::size_t> recipe = reference();
  return recipe ? &*std::ranges::find(runsOf(*recipe), run.seed, &RunRecord::seed) : nullptr;
}

double TrainingRecord::speedupOf(const RunRecord& run) const {
  const RunRecord* other = referenceOf(run);
  return other != nullptr ? other->medianMs() / run.medianMs() : kNan;
}

}  // namespace taper
