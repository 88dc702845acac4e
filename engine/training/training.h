#pragma once

#include <deque>

#include "engine/training/run.h"

namespace taper {

/// At `step`, every recipe but FP32 takes these choices: see `withChoices`.
struct PlannedChange {
  std::size_t step = 0;
  std::string choices;

  bool operator==(const PlannedChange&) const = default;

  static void visitFields(auto& self, const auto& visit) {
    visit("step", self.step);
    visit("choices", self.choices);
  }
};

/// At `step`, the gradient of every run's loss is multiplied by `factor`.
struct Spike {
  static constexpr float kDefaultFactor = 1e9F;

  std::size_t step = 0;
  float factor = kDefaultFactor;

  bool operator==(const Spike&) const = default;
};

struct TrainRequest {
  Path data;  ///< Empty for the generated task.
  TrainSettings settings;
  std::vector<Recipe> recipes;
  std::vector<std::uint32_t> seeds{0};
  std::vector<PlannedChange> changes;
  std::vector<Spike> spikes;
};

/// The files and folders that a training reads.
inline std::vector<Path> inputsOf(const TrainRequest& request) {
  return {request.data, request.settings.pretrained, request.settings.input};
}

/// Returns the fields of a request, except for its settings and its recipes.
const Fields<TrainRequest>& trainRequestFields();

/// Runs each recipe with each seed, side by side. Only one thread may use it at a time.
class Training {
public:
  /// Throws InputError for data or a recipe that cannot be used, and before allocating if the runs
  /// would not fit in host memory. It keeps no reference to `device`.
  Training(TrainRequest request, Device& device, const Job& job);
  Training(const Training&) = delete;
  Training& operator=(const Training&) = delete;

  /// Returns the request, with the recipes as they are now and the spikes that were added.
  const TrainRequest& request() const { return request_; }
  const Task& task() const { return *task_; }
  std::deque<Run>& runs() { return runs_; }
  TrainingRecord record() const;
  /// Returns the step of the runs that are furthest behind.
  std::size_t step() const;
  bool isOver() const;

  /// Takes a step in the runs furthest behind, and validates if due. Cancelling loses nothing.
  void advance(const Job& job);
  /// Changes a recipe from the next step on. If it throws InputError, nothing has changed.
  void change(std::size_t recipe, const Recipe& changed);
  /// Plans a spike for the next step that no run has taken.
  void addSpike(float factor);
  /// Returns the tensors of a run's next step.
  Dataset dump(std::size_t run);

  /// Gives a recipe from a checkpoint the name and colour that it started with.
  void relabel(std::size_t recipe, const std::string& name, const Format* format);

private:
  void describeRecipe(std::size_t recipe);
  void applyPlannedChanges(std::size_t step);

  TrainRequest request_;
  std::unique_ptr<Task> task_;
  TrainingRecord summary_;  ///< The record without its runs.
  std::deque<Run> runs_;
};

}  // namespace taper
