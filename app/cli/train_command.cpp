#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "app/cli/commands.h"
#include "app/cli/dump_writer.h"
#include "app/cli/outputs.h"
#include "app/cli/terminal.h"
#include "engine/present/text.h"
#include "engine/training/checkpoint.h"
#include "engine/training/diagnosis.h"
#include "engine/training/train_charts.h"
#include "engine/training/train_tables.h"
#include "kernels/base/input_error.h"

namespace taper {
namespace {

/// Returns the request that the flags give, without its settings and recipes.
TrainRequest givenRequest(const Options& options) {
  TrainRequest given = trainRequestFields().with({}, options.sourceFields);
  while (given.seeds.size() < options.train.seedCount) {
    given.seeds.push_back(std::ranges::max(given.seeds) + 1);
  }
  return given;
}

/// Returns a checkpoint's request. Flags may repeat its settings, but only `--steps` may differ.
TrainRequest resumedRequest(const Options& options, const TrainRequest& given) {
  const TrainOptions& train = options.train;
  TrainRequest request = checkpointRequest(train.resume);
  request.data = given.data.empty() ? request.data : given.data;
  const TrainSettings wanted = trainFields().with(request.settings, options.fields);
  request.settings.steps = wanted.steps;
  const FieldTexts saved = trainFields().textsOf(request.settings);
  for (const auto& [name, text] : trainFields().textsOf(wanted)) {
    if (text != saved.at(name) && (name != "pretrained" || !isSameFile(text, saved.at(name)))) {
      refuse(train.resume,
             fmt::format("was trained with --{} {}, which cannot change", name, saved.at(name)));
    }
  }
  if ((options.sourceFields.contains("seed") || train.seedCount > 0) &&
      given.seeds != request.seeds) {
    refuse(train.resume, "was trained with other seeds, which cannot change");
  }
  const bool namesRecipes =
      !options.recipes.empty() || !options.formats.empty() || !options.settings.empty();
  if (namesRecipes && recipesOf(options, {"fp32", "hif8"}) != request.recipes) {
    printNotice("the checkpoint's own recipes go on; --change alters them");
  }
  return request;
}

TrainRequest trainRequestOf(const Options& options) {
  const TrainRequest given = givenRequest(options);
  TrainRequest request{.data = given.data, .seeds = given.seeds};
  if (options.train.resume.empty()) {
    request.settings = trainSettingsFor(request.data, options.fields);
    request.recipes = recipesOf(options, {"fp32", "hif8"});
  } else {
    request = resumedRequest(options, given);
  }
  const auto requireInRun = [&request](const char* flag, std::size_t step) {
    if (step >= request.settings.steps) {
      FieldInfo{.name = flag, .values = "a step before " + std::to_string(request.settings.steps)}
          .refuse(std::to_string(step));
    }
  };
  for (const PlannedChange& change : given.changes) {
    requireInRun("change", change.step);
    if (std::ranges::count(request.changes, change) == 0) {
      request.changes.push_back(change);
    }
  }
  for (const Spike& spike : given.spikes) {
    requireInRun("spike", spike.step);
    request.spikes.push_back(spike);
  }
  warnOfUnused(options, unusedFields(request.settings), "run");
  return request;
}

/// Saves a training to `--checkpoint`, unless another run has replaced that file since.
class CheckpointWriter {
public:
  explicit CheckpointWriter(const Options& options)
      : guard_{.overwrite = options.overwrite},
        output_{options.train.checkpoint, OutputKind::Checkpoint} {
    if (isSameFile(output_.path, options.train.resume)) {
      output_.own = File::open(output_.path).stamp();
    }
  }

  void save(Training& training) {
    if (!output_.path.empty()) {
      guard_.check(output_);
      saveCheckpoint(training, output_.path);
      output_.own = File::open(output_.path).stamp();
    }
  }

private:
  OutputGuard guard_;
  Output output_;
};

void trainUntil(Training& training, std::size_t end, const TrainOptions& options, DumpWriter& dumps,
                CheckpointWriter& checkpoint, const Job& job) {
  const IndexRange steps{training.step(), std::max(end, training.step() + 1)};
  const bool finishes = end == training.request().settings.steps;
  while (!training.isOver() && (finishes || training.step() < end)) {
    dumps.writeIfDue(training);
    training.advance(job.quiet());
    job.report(std::min(steps.shareUpTo(training.step()), 1.0));
    if (training.step() < end && training.step() % options.checkpointEvery == 0) {
      checkpoint.save(training);
    }
  }
  dumps.writeIfDue(training);
}

void printTraining(const TrainingRecord& training, const Options& options) {
  if (options.json) {
    printJson(toJson(training));
    return;
  }
  printLine(fmt::format(
      "{}, after {} of {}{}", trainingTitle(training), countText(training.step()),
      countText(training.settings.steps, "step"),
      training.seedCount() > 1 ? fmt::format(", over {} seeds", training.seedCount()) : ""));
  printLine();
  printTable(trainingTable(training));
  if (const Table marks = marksTable(training); !marks.rows.empty()) {
    printLine();
    printFirstRows(marks, 12);
  }
  for (const std::vector<std::string>& lines :
       {diagnosisTexts(training), trainingNotes(training)}) {
    if (!lines.empty()) {
      printLine();
      std::ranges::for_each(lines, [](const std::string& line) { printLine(line); });
    }
  }
}

}  // namespace

void runTrain(const Options& options, const CommandContext& context) {
  const TrainOptions& train = options.train;
  const TrainRequest request = trainRequestOf(options);
  const std::size_t end =
      std::min(train.stopAfter.value_or(request.settings.steps), request.settings.steps);
  if (!train.saveModel.empty() && request.settings.model != ModelKind::Pretrained) {
    throw InputError("--save-model needs --pretrained; --checkpoint saves any run");
  }
  checkOutputs(options, inputsOf(request));
  CheckpointWriter checkpoint(options);
  const std::shared_ptr<Device> device = openDevice(options);
  const Job quiet = context.job.quiet();
  const std::unique_ptr<Training> training =
      train.resume.empty() ? std::make_unique<Training>(request, *device, quiet)
                           : resumeTraining(train.resume, request, *device, quiet);
  DumpWriter dumps(train, *training, end, guardOf(options, inputsOf(request)));
  const std::string tensors =
      options.tensorPatterns.empty() ? kDefaultChartTensors : options.tensorPatterns.front();
  if (sitesNamed(training->runs().front().sites(), tensors).empty()) {
    throw InputError("'" + tensors + "' is no role, and matches none of the network's tensors");
  }
  std::ranges::for_each(unusedPatternNotes(request.recipes, training->runs().front().sites()),
                        printNotice);

  // The checkpoint is saved before printing, because writing to a closed pipe ends the program.
  const auto finish = [&] {
    try {
      checkpoint.save(*training);
    } catch (const InputError&) {
      printTraining(training->record(), options);
      throw;
    }
    printTraining(training->record(), options);
  };
  try {
    trainUntil(*training, end, train, dumps, checkpoint, context.job);
  } catch (const Cancelled&) {
    finish();
    throw;
  } catch (const InputError&) {
    // A dump could not be written. The runs are intact, so they are still saved and printed.
    finish();
    throw;
  }
  finish();
  if (!train.saveModel.empty()) {
    training->runs()
        .at(training->runs().size() - request.seeds.size())
        .saveModel(train.saveModel, context.job);
    printWritten("the model", train.saveModel, options);
  }
  writeCharts(trainChart(training->record(),
                         chartKindOf(options, kTrainChartNames, TrainChartKind::Loss), tensors),
              options, context);
  saveResults([&](const Job&) { return trainingSection(request, training->record()); }, options,
              context);
}

}  // namespace taper
