
#include <cmath>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "engine/present/text.h"
#include "engine/study/command_text.h"
#include "engine/training/diagnosis.h"
#include "engine/training/train_charts.h"
#include "engine/training/train_tables.h"

namespace taper {
namespace {

CommandText trainCommand(const TrainRequest& request, const TrainingRecord& training) {
  CommandText command("train");
  command.addPathOption("data", request.data);
  command.addFields(trainRequestFields(), request, {.data = request.data});
  // The kind of model and these other fields decide the defaults of the rest.
  const FieldTexts fields = trainFields().textsOf(request.settings);
  FieldTexts leading;
  FieldTexts byDefault;
  for (const char* name : {"pretrained", "model", "optimizer", "lora"}) {
    byDefault[name] = trainFields().textsOf(trainSettingsFor(request.data, leading)).at(name);
    leading[name] = fields.at(name);
  }
  byDefault.merge(trainFields().textsOf(trainSettingsFor(request.data, leading)));
  command.addFields(trainFields(), request.settings, trainFields().with({}, byDefault));
  for (const Recipe& recipe : request.recipes) {
    command.addRecipe(recipe);
  }
  command.addOption("stop-after", training.isOver() ? "" : std::to_string(training.step()));
  return command;
}

bool hasUnplannedEvents(const TrainRequest& request, const TrainingRecord& training) {
  const auto isUnplanned = [&](const Mark& mark) {
    return (mark.kind == Mark::Kind::Change &&
            std::ranges::count(request.changes, mark.step, &PlannedChange::step) == 0) ||
           (mark.kind == Mark::Kind::Spike &&
            std::ranges::count(request.spikes, mark.step, &Spike::step) == 0);
  };
  return std::ranges::any_of(training.runs, [&](const RunRecord& run) {
    return std::ranges::any_of(run.marks, isUnplanned);
  });
}

std::string lossFinding(const TrainingRecord& training) {
  if (std::ranges::all_of(training.runs, [](const auto& run) { return run.validations.empty(); })) {
    return "No run has been validated yet.";
  }
  const auto lossOf = [&](std::size_t recipe) {
    return overSeeds(training.runsOf(recipe),
                     [](const RunRecord& run) { return run.latestValidation().loss; })
        .mean;
  };
  const std::optional<std::size_t> reference = training.reference();
  std::vector<std::string> losses;
  for (std::size_t recipe = 0; recipe < training.recipes.size(); ++recipe) {
    const double loss = lossOf(recipe);
    const double excess = reference && recipe != reference ? loss / lossOf(*reference) - 1 : kNan;
    losses.push_back(
        (std::isfinite(loss) ? fmt::format("{:#.4g}", loss) : "not known") + " under " +
        training.recipes[recipe].name +
        (std::isfinite(excess) ? fmt::format(" ({:+.2f}% on FP32)", 100 * excess) : ""));
  }
  const std::size_t seeds = training.seedCount();
  return fmt::format("The {} validation loss is {}{}.", training.isOver() ? "final" : "latest",
                     listText(losses),
                     seeds > 1 ? fmt::format(", as means of {} seeds", seeds) : ", with one seed");
}

std::vector<std::string> trainingFindings(const TrainingRecord& training) {
  std::vector<std::string> findings = diagnosisTexts(training);
  findings.insert(findings.begin(), lossFinding(training));
  const auto spikesOf = [](const RunRecord& run) { return run.count(Mark::Kind::Spike); };
  if (const std::size_t spikes = spikesOf(*std::ranges::max_element(training.runs, {}, spikesOf))) {
    findings.front() +=
        fmt::format(" Gradients were spiked on purpose at {}.", countText(spikes, "step"));
  }
  for (std::size_t recipe = 0; recipe < training.recipes.size(); ++recipe) {
    const std::span<const RunRecord> runs = training.runsOf(recipe);
    const RunRecord* reference = training.referenceOf(runs.front());
    const double speedup =
        overSeeds(runs, [&](const RunRecord& run) { return training.speedupOf(run); }).mean;
    if (reference != nullptr && recipe != training.reference() && std::isfinite(speedup)) {
      findings.push_back(fmt::format(
          "Under {}, a step has {:.2f}× the speed of FP32's, and keeps {} of activations for its "
          "backward pass, against {}.",
          training.recipes[recipe].name, speedup, bytesText(runs.front().memory.savedActivations()),
          bytesText(reference->memory.savedActivations())));
    }
  }
  return findings;
}

}  // namespace

ReportSection trainingSection(const TrainRequest& request, const TrainingRecord& training) {
  ReportSection section{
      "Training on " + training.task.data,
      fmt::format("{}, after {} of {}", trainingTitle(training), countText(training.step()),
                  countText(training.settings.steps, "step"))};
  section.findings = trainingFindings(training);
  section.notes = trainingNotes(training);
  section.notes.emplace_back(
      "In the table, Loss is the mean over the last 25 steps, and Saved is the activations that "
      "are kept for the backward pass.");
  if (hasUnplannedEvents(request, training)) {
    section.notes.emplace_back(
        "The commands do not repeat this run: some of its events were made by hand, or came before "
        "the "
        "checkpoint that it resumed from. --change and --spike plan the like.");
  }
  section.outcomes = trainingTable(training).narrowedTo({"Validation", "Step (ms)", "Peak"});
  section.setResult(toJson(training));
  section.addTable("Each recipe", trainingTable(training));
  section.addTable("Events", marksTable(training));
  const CommandText command = trainCommand(request, training);
  using enum TrainChartKind;
  for (const TrainChartKind kind : {Loss, Underflow, Scales, Memory}) {
    section.figures.push_back(
        command.figure(trainChart(training, kind, kDefaultChartTensors), kTrainChartNames, kind));
  }
  command.addTo(section);
  return section;
}

std::string trainingHeadline(const TrainingRecord& training) {
  return lossFinding(training);
}

}  // namespace taper
