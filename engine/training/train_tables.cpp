#include "engine/training/train_tables.h"

#include <algorithm>
#include <cmath>

#include "engine/present/cells.h"
#include "engine/present/chart.h"
#include "engine/training/diagnosis.h"

namespace taper {
namespace {

double validationLoss(const RunRecord& run) {
  return run.latestValidation().loss;
}

Cell lossCell(const OverSeeds& loss) {
  const std::string spread =
      loss.greatest > loss.least ? fmt::format(" ±{:.2g}", (loss.greatest - loss.least) / 2) : "";
  return figureCell(loss.mean, fmt::format("{:#.4g}", loss.mean) + spread);
}

std::string stateOf(const TrainingRecord& training, std::span<const RunRecord> runs) {
  std::size_t skipped = 0;
  for (const RunRecord& run : runs) {
    if (const std::optional<Diagnosis> diagnosis = diagnose(training, run)) {
      return diagnosis->word();
    }
    skipped = std::max(skipped, run.count(Mark::Kind::Skipped));
  }
  return skipped > 0 ? fmt::format("{} skipped", skipped) : "";
}

}  // namespace

OverSeeds overSeeds(std::span<const RunRecord> runs,
                    const std::function<double(const RunRecord&)>& figure) {
  OverSeeds result;
  for (const RunRecord& run : runs) {
    const double value = figure(run);
    result = {result.mean + value / static_cast<double>(runs.size()), std::min(result.least, value),
              std::max(result.greatest, value)};
  }
  return result;
}

std::string markName(Mark::Kind kind) {
  constexpr std::array kNames{"skipped", "protection", "change", "spike", "stopped"};
  return kNames.at(static_cast<std::size_t>(kind));
}

Table trainingTable(const TrainingRecord& training) {
  Table table{{{"Recipe", "", false},
               {"Loss", "On the training data, over the last 25 steps"},
               {"Validation",
                "The loss on held-out data, in FP32 unless the model is distilled: on 16 batches, "
                "and on up to 512 after the last "
                "step. ± is half the range of the seeds"},
               training.task.hasAccuracy
                   ? Column{"Accuracy", "On the held-out examples"}
                   : Column{"To FP32", "How much higher the validation loss is"},
               {"Step (ms)", "The median of the last 200"},
               {"Speedup", "Over FP32"},
               {"Saved", "Activations kept for the backward pass, measured from allocations"},
               {"Peak", "All tensors on the device at once, measured from allocations"},
               {"State", "", false}}};
  const std::optional<std::size_t> reference = training.reference();
  const double expected =
      reference ? overSeeds(training.runsOf(*reference), validationLoss).mean : kNan;
  for (std::size_t recipe = 0; recipe < training.recipes.size(); ++recipe) {
    const std::span<const RunRecord> runs = training.runsOf(recipe);
    const auto mean = [runs](const auto& figure) { return overSeeds(runs, figure).mean; };
    const double loss = mean([](const RunRecord& run) {
      return run.hasStopped() ? kNan : run.meanLoss(run.steps.size(), 25);
    });
    const double accuracy =
        mean([](const RunRecord& run) { return run.latestValidation().accuracy; });
    const double excess = recipe == reference ? kNan : mean(validationLoss) / expected - 1;
    const std::string excessText =
        std::fabs(excess) < 5e-5 ? "0.00%" : fmt::format("{:+.2f}%", 100 * excess);
    table.rows.push_back(
        {{{training.recipes[recipe].name},
          lossCell({loss}),
          lossCell(overSeeds(runs, validationLoss)),
          training.task.hasAccuracy ? figureCell(accuracy, fmt::format("{:.2f}%", 100 * accuracy))
                                    : figureCell(excess, excessText),
          timeCell(mean(&RunRecord::medianMs)),
          ratioCell(mean([&](const RunRecord& run) { return training.speedupOf(run); })),
          bytesCell(runs.front().memory.savedActivations()),
          bytesCell(runs.front().memory.peak),
          {stateOf(training, runs)}},
         training.recipes[recipe].format});
    table.rows.back().shade = recipeShade(training.recipes[recipe].name);
  }
  return table;
}

Table marksTable(const TrainingRecord& training) {
  Table table{
      {{"Step"}, {"Recipe", "", false}, {"Seed"}, {"Event", "", false}, {"Detail", "", false}}};
  for (const RunRecord& run : training.runs) {
    const RecipeRecord& recipe = training.recipes[run.recipe];
    const Mark* before = nullptr;
    for (const Mark& mark : run.marks) {
      const bool continues = before != nullptr && before->kind == Mark::Kind::Skipped &&
                             mark.kind == Mark::Kind::Skipped && before->step + 1 == mark.step;
      before = &mark;
      if (continues) {
        Cell& steps = table.rows.back().cells.front();
        steps.text = fmt::format("{}–{}", static_cast<std::size_t>(steps.order), mark.step);
      } else {
        table.rows.push_back({{{std::to_string(mark.step), static_cast<double>(mark.step)},
                               {recipe.name},
                               {std::to_string(run.seed), static_cast<double>(run.seed)},
                               {markName(mark.kind)},
                               {mark.text}},
                              recipe.format});
      }
    }
  }
  std::ranges::stable_sort(table.rows, {}, [](const TableRow& row) { return row.cells[0].order; });
  return table;
}

std::string trainingTitle(const TrainingRecord& training) {
  return training.task.model + " on " + training.task.data;
}

std::vector<std::string> trainingNotes(const TrainingRecord& training) {
  std::map<std::string, std::string> namesByPlan;
  for (const RecipeRecord& recipe : training.recipes) {
    std::string& names = namesByPlan[recipe.plan];
    names += (names.empty() ? "" : ", ") + recipe.name;
  }
  std::string plans;
  for (const auto& [plan, names] : namesByPlan) {
    plans += fmt::format("{}{} through {}", plans.empty() ? "" : "; ", names, plan);
  }
  std::vector<std::string> notes{
      fmt::format("{}. {}.", countText(training.parameters, "parameter"), training.task.split),
      fmt::format("Measured on {}: {}.", training.device, plans)};
  for (std::size_t recipe = 0; recipe < training.recipes.size(); ++recipe) {
    // Only a pretrained model is validated before its first step.
    const std::vector<Validation>& all = training.runsOf(recipe).front().validations;
    if (all.size() > 1 && all.front().step == 0) {
      notes.push_back(fmt::format(
          "Under {}, the loss on the same held-out windows went from {} before fine-tuning to {}.",
          training.recipes[recipe].name, numberText(all.front().loss),
          numberText(all.back().loss)));
    }
  }
  notes.insert(notes.end(), training.task.notes.begin(), training.task.notes.end());
  notes.insert(notes.end(), training.warnings.begin(), training.warnings.end());
  return notes;
}

}  // namespace taper
