#include "engine/training/training.h"

#include <algorithm>

#include <fmt/core.h>

#include "engine/memory/footprint.h"
#include "engine/present/text.h"
#include "engine/recipe/recipe_choices.h"
#include "kernels/base/input_error.h"
#include "kernels/cpu/host.h"

namespace taper {
namespace {

Footprint footprintFor(const Task& task, const TrainSettings& settings, const Recipe& recipe) {
  return footprintOf(
      task.outline, recipe, settings.batch,
      {.use = settings.use(), .optimizer = settings.optimizer, .averages = settings.ema > 0});
}

/// Throws InputError if the runs would not fit, or if a planned change is not valid.
void requireRoom(const Task& task, const TrainRequest& request, const Device& device) {
  // The slack covers freed blocks that wait for reuse, and the blocks of validation.
  constexpr double kSlack = 1.5;
  auto bytes = static_cast<double>(task.sharedBytes);
  for (Recipe recipe : request.recipes) {
    double most = footprintFor(task, request.settings, recipe).total();
    for (const PlannedChange& change : request.changes) {
      recipe = withChoices(recipe, change.choices);
      most = std::max(most, footprintFor(task, request.settings, recipe).total());
    }
    bytes += kSlack * most * static_cast<double>(request.seeds.size());
  }
  if (const std::size_t room = availableMemory();
      device.usesHostMemory() && bytes > static_cast<double>(room)) {
    throw InputError(fmt::format(
        "{} of this size need about {}, and {} is free; choose a smaller model or batch, or fewer "
        "runs",
        countText(request.recipes.size() * request.seeds.size(), "run"),
        bytesText(static_cast<std::uint64_t>(std::min(bytes, 0x1p63))), bytesText(room)));
  }
}

}  // namespace

const Fields<TrainRequest>& trainRequestFields() {
  const auto readChange = [](std::string_view text) -> std::optional<PlannedChange> {
    const std::size_t colon = text.find(':');
    const std::optional<std::size_t> step = parseNumber<std::size_t>(text.substr(0, colon));
    if (!step || colon == std::string_view::npos) {
      return std::nullopt;
    }
    return PlannedChange{*step, std::string(text.substr(colon + 1))};
  };
  const auto readSpike = [](std::string_view text) {
    const std::size_t colon = text.find(':');
    const std::optional<std::size_t> step = parseNumber<std::size_t>(text.substr(0, colon));
    const float factor = colon == std::string_view::npos
                             ? Spike::kDefaultFactor
                             : parseNumber<float>(text.substr(colon + 1)).value_or(0);
    return step && factor > 0 ? std::optional(Spike{*step, factor}) : std::nullopt;
  };
  using Own = TrainRequest;
  static const Fields<Own> kFields{{
      textField(&Own::data, {"data",
                             "Data",
                             "What to train on; by default generated sums",
                             {},
                             "a text; labelled images as .csv or .npz; a checkpoint with an FFN; "
                             "or for a pretrained model, what it is evaluated on"}),
      countsField<Own, std::uint32_t>(&Own::seeds, 0, UINT32_MAX, false,
                                      {"seed",
                                       "Seed list",
                                       "Each recipe runs once per seed; by default 0",
                                       {"0", "0,1,2"},
                                       "whole numbers below 2^32, such as 0,1,2"}),
      vectorField(
          &Own::changes, readChange,
          [](const PlannedChange& own) { return fmt::format("{}:{}", own.step, own.choices); },
          {.name = "change",
           .help = "Change all recipes but FP32 at a step",
           .values = "STEP:NAME=VALUE, such as 300:scaling=tensor",
           .type = FieldInfo::Type::Lines}),
      vectorField(&Own::spikes, readSpike,
                  [](const Spike& own) { return fmt::format("{}:{}", own.step, own.factor); },
                  {.name = "spike",
                   .help = "Multiply that step's gradients, by default by 1e9",
                   .values = "STEP or STEP:FACTOR, such as 300:1e6",
                   .type = FieldInfo::Type::Lines}),
  }};
  return kFields;
}

Training::Training(TrainRequest request, Device& device, const Job& job)
    : request_(std::move(request)), task_(makeTask(request_.data, request_.settings, device, job)) {
  if (request_.recipes.empty()) {
    throw InputError("choose at least one recipe to train with");
  }
  std::ranges::stable_sort(request_.changes, {}, &PlannedChange::step);
  requireRoom(*task_, request_, device);
  summary_.task = task_->facts;
  summary_.settings = request_.settings;
  for (const Start& start : task_->startsFor(request_.recipes, device, job)) {
    const std::size_t index = summary_.recipes.size();
    const Recipe& recipe = request_.recipes[index] = start.recipe;
    for (const std::uint32_t seed : request_.seeds) {
      job.check();
      runs_.emplace_back(*task_, request_.settings, device, start, RunRecord{index, seed});
    }
    const std::string stem = recipe.name.empty() ? "custom" : recipe.name;
    std::string name = stem;
    for (int copy = 2; std::ranges::count(summary_.recipes, name, &RecipeRecord::name) > 0;
         ++copy) {
      name = fmt::format("{} ({})", stem, copy);
    }
    summary_.recipes.push_back({name, &recipe.all.formatOrDefault()});
    describeRecipe(index);
  }
  summary_.device = device.description();
  summary_.warnings = device.warnings();
  summary_.sites = runs_.front().sites();
  summary_.parameters = static_cast<std::size_t>(
      footprintFor(*task_, request_.settings, request_.recipes.front()).parameters);
}

void Training::describeRecipe(std::size_t recipe) {
  RecipeRecord& entry = summary_.recipes[recipe];
  entry.recipe = request_.recipes[recipe];
  entry.plan = runs_[recipe * request_.seeds.size()].plan();
  entry.predictedPeak = footprintFor(*task_, request_.settings, entry.recipe).total();
}

void Training::relabel(std::size_t recipe, const std::string& name, const Format* format) {
  summary_.recipes.at(recipe).name = name;
  summary_.recipes.at(recipe).format = format;
}

TrainingRecord Training::record() const {
  TrainingRecord result = summary_;
  for (const Run& run : runs_) {
    result.runs.push_back(run.record());
  }
  return result;
}

std::size_t Training::step() const {
  std::size_t least = request_.settings.steps;
  for (const Run& run : runs_) {
    least = run.record().isOver() ? least : std::min(least, run.stepsTaken());
  }
  return least;
}

bool Training::isOver() const {
  return std::ranges::all_of(runs_, [](const Run& run) { return run.record().isOver(); });
}

void Training::change(std::size_t recipe, const Recipe& changed) {
  for (Run& run : runs_) {
    if (run.record().recipe == recipe) {
      run.change(changed);
    }
  }
  request_.recipes.at(recipe) = changed;
  describeRecipe(recipe);
}

void Training::applyPlannedChanges(std::size_t step) {
  for (const PlannedChange& planned : request_.changes) {
    for (std::size_t index = 0; planned.step == step && index < request_.recipes.size(); ++index) {
      // A recipe that was only changed to FP32 is not the reference, and can be changed back.
      if (summary_.recipes[index].format->name != "fp32" || !isFp32(request_.recipes[index])) {
        change(index, withChoices(request_.recipes[index], planned.choices));
      }
    }
  }
  std::erase_if(request_.changes, [step](const auto& planned) { return planned.step == step; });
}

void Training::addSpike(float factor) {
  std::size_t next = step();
  for (const Run& run : runs_) {
    next = std::max(next, run.stepsTaken());
  }
  request_.spikes.push_back({next, factor});
}

void Training::advance(const Job& job) {
  const std::size_t now = step();
  applyPlannedChanges(now);
  float factor = 1;
  for (const Spike& spike : request_.spikes) {
    factor *= spike.step == now ? spike.factor : 1;
  }
  for (Run& run : runs_) {
    job.check();
    run.validate(job);
    if (!run.record().isOver() && run.stepsTaken() == now) {
      run.step(factor);
      run.validate(job);
    }
  }
}

Dataset Training::dump(std::size_t run) {
  Run& chosen = runs_.at(run);
  Dataset dataset = chosen.dump();
  classifyTensors(dataset);
  dataset.title = fmt::format("Step {} of {}{}", chosen.stepsTaken(),
                              summary_.recipes[chosen.record().recipe].name,
                              request_.data.empty() ? " on synthetic data" : "");
  return dataset;
}

}  // namespace taper
