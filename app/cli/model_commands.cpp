// This file has the commands `taper eval`, `taper tune`, `taper export` and `taper tokenize`.

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "app/cli/commands.h"
#include "app/cli/model_printing.h"
#include "app/cli/terminal.h"
#include "datasets/io/atomic_file.h"
#include "datasets/text/token_file.h"
#include "engine/calibration/fitting.h"
#include "engine/evaluation/evaluation.h"
#include "engine/evaluation/quality_charts.h"
#include "engine/evaluation/result_tables.h"
#include "engine/evaluation/results_json.h"
#include "engine/evaluation/sensitivity.h"
#include "engine/export/export.h"
#include "engine/export/export_section.h"
#include "engine/output/dump_folder.h"
#include "engine/present/text.h"
#include "engine/recipe/recipe_choices.h"
#include "engine/recipe/recipe_file.h"
#include "engine/tuning/candidates.h"
#include "engine/tuning/layer_table.h"
#include "engine/tuning/tuning.h"

namespace taper {
namespace {

ModelSetup modelSetupOf(const Options& options) {
  return {options.paths.front(), options.model.data, tuningFields().with({}, options.fields)};
}

/// Returns the recipes to run. Without `--recipe` or `--format`, a model from Taper uses its own.
std::vector<Recipe> modelRecipesOf(Options options, const PretrainedModel& model) {
  if (model.recipe && !options.fields.contains("reference") && options.recipes.empty() &&
      options.formats.empty()) {
    options.recipes = {model.folder / kModelRecipeName};
  }
  std::vector<Recipe> recipes =
      recipesOf(options, {exportTargetNamed(modelSetupOf(options).settings.target).usualRecipe});
  for (Recipe& recipe : recipes) {
    for (const std::string& layer : isFp32(recipe) ? std::vector<std::string>() : options.layers) {
      recipe.name += ",layer=" + layer;
    }
    for (const FieldInfo& shortcut : inferenceShortcuts()) {
      if (options.settings.contains(shortcut.name) && !isFp32(recipe)) {
        recipe.name += fmt::format(",{}={}", shortcut.name,
                                   fmt::join(splitList(options.settings[shortcut.name]), "+"));
      }
    }
  }
  return recipes;
}

void saveOutputs(LoadedModel& model, const Recipe& recipe, const Options& options, const Job& job) {
  const ModelOptions& own = options.model;
  if (!options.saveRecipe.empty()) {
    saveRecipe(recipe, options.saveRecipe);
    printWritten("the recipe", options.saveRecipe, options);
  }
  if (!own.table.empty()) {
    writeWholeFile(own.table, layerTableCsv(model, recipe, job));
    printWritten("the table of layers", own.table, options);
  }
  if (!own.saveModel.empty()) {
    exportModel(model, recipe, exportTargetNamed(model.settings().target), own.saveModel, job);
    printWritten("the quantized model", own.saveModel, options);
  }
}

/// Runs `work` and returns its results. On Ctrl-C it prints the results so far, then rethrows.
template <class Work>
ModelResults resultsOf(const Options& options, const Work& work) {
  ModelResults latest;
  try {
    return work([&latest](const ModelResults& results) { latest = results; });
  } catch (const Cancelled&) {
    if (!latest.scores.empty()) {
      printResults(latest, {}, options);
    }
    if (latest.tuning && !options.saveRecipe.empty()) {
      saveRecipe(latest.scores.at(latest.tuning->score).recipe, options.saveRecipe);
      printWritten("the best recipe so far", options.saveRecipe, options);
    }
    throw;
  }
}

/// Prints an evaluation that was saved as JSON, and draws its charts.
void showEvaluation(const Path& file, const Options& options, const CommandContext& context) {
  const ModelOptions& own = options.model;
  if (!options.fields.empty() || !options.settings.empty() || !options.recipes.empty() ||
      !options.formats.empty() || !(own.data + own.dump + own.table + own.saveModel).empty()) {
    refuse(file,
           "holds results, which can only be printed, charted and reported; name a model's folder "
           "to run it");
  }
  if (own.showsWorst) {
    refuse(file, "holds no figures of single tokens or examples, which --worst needs");
  }
  const ModelResults results = loadEvaluation(file);
  printResults(results, {}, options);
  writeCharts(
      qualityChart(results, chartKindOf(options, kQualityChartNames, QualityChartKind::Divergence)),
      options, context);
  saveResults([&](const Job&) { return modelSection({{file}}, results); }, options, context);
}

}  // namespace

void runEval(const Options& options, const CommandContext& context) {
  if (isEvaluationFile(options.paths.front())) {
    showEvaluation(options.paths.front(), options, context);
    return;
  }
  const ModelOptions& own = options.model;
  const ModelSetup setup = modelSetupOf(options);
  const PretrainedModel pretrained = openPretrained(setup.model, setup.settings.gelu, context.job);
  const std::vector<Recipe> recipes = modelRecipesOf(options, pretrained);
  const auto quantized = std::ranges::find_if_not(recipes, isFp32);
  const Recipe& first = quantized != recipes.end() ? *quantized : recipes.front();
  const QualityChartKind defaultChart =
      pretrained.forecasts() ? QualityChartKind::Forecast : QualityChartKind::Divergence;
  const bool ranks = own.sensitivity || setup.settings.measuresLayers;
  const QualityChartKind chart =
      chartKindOf(options, kQualityChartNames, ranks ? QualityChartKind::Ranking : defaultChart);
  const bool triesLayers = ranks || showsSensitivity(chart);
  warnOfUnused(options, unusedModelFields(pretrained.folder), "model");

  const std::shared_ptr<Device> device = openDevice(options);
  LoadedModel model(setup, *device, context.job.quiet());
  const bool calibrates = std::ranges::any_of(
      recipes, [&model](const Recipe& one) { return needsCalibration(model, one); });
  model.requireRoom(
      {workloadOf(model, recipes), triesLayers ? sensitivityWorkload(model) : Workload(),
       own.dump.empty() ? Workload() : kRecordingWorkload,
       calibrates ? fittingWorkload(model, usualCalibrationWindows(model, model.data()))
                  : Workload(),
       own.saveModel.empty() ? Workload() : exportWorkload(model, first, taperTarget())});
  std::vector<Outliers> outliers;
  if (!own.dump.empty()) {
    const Dataset recording = recordLayers(model, model.data().windowsOf(ModelData::Part::All),
                                           own.recorded, context.job);
    saveDump(recording, own.dump, {writerOf(OutputKind::LayerDump)});
    outliers = outliersIn(recording, context.job);
  }
  const double start = calibrates ? 0.5 : 0;
  const std::vector<Recipe> fitted = fittedRecipes(model, recipes, context.job.part(0, start));
  const Recipe& firstFitted = fitted[&first - recipes.data()];
  const double end = triesLayers ? (start + 1) / 2 : 1;
  const ModelResults results = resultsOf(options, [&](const OnResults& onResults) {
    ModelResults result = evaluate(model, fitted, onResults, context.job.part(start, end));
    if (triesLayers) {
      const auto onLayer = [&](const ModelResults& soFar) {
        result.sensitivity = soFar.sensitivity;
        onResults(result);
      };
      rankLayers(model, firstFitted, onLayer, context.job.part(end, 1));
    }
    return result;
  });
  printResults(results, outliers, options);
  if (!own.dump.empty()) {
    printWritten("the recording", own.dump, options);
  }
  saveOutputs(model, firstFitted, options, context.job);
  writeCharts(qualityChart(results, chart), options, context);
  saveResults([&](const Job&) { return modelSection({setup, recipes}, results); }, options,
              context);
}

void runTune(const Options& options, const CommandContext& context) {
  const ModelSetup setup = modelSetupOf(options);
  checkTuning(setup.settings);
  const std::vector<Recipe> recipes =
      recipesOf(options, {exportTargetNamed(setup.settings.target).usualRecipe});
  warnOfUnused(
      options,
      unusedModelFields(openPretrained(setup.model, setup.settings.gelu, context.job).folder),
      "model");
  const std::shared_ptr<Device> device = openDevice(options);
  LoadedModel model(setup, *device, context.job.quiet());
  const ModelResults results = resultsOf(options, [&](const OnResults& onResults) {
    return tune(model, recipes, showStep, onResults, context.job);
  });
  showStep("");
  printResults(results, {}, options);
  saveOutputs(model, results.scores.at(results.tuning->score).recipe, options, context.job);
  writeCharts(
      qualityChart(results, chartKindOf(options, kQualityChartNames, QualityChartKind::Divergence)),
      options, context);
  const ModelRun run{.setup = setup, .recipes = recipes, .tunes = true};
  saveResults([&](const Job&) { return modelSection(run, results); }, options, context);
  if (!results.tuning->meetsBudget) {
    throw CheckFailed();
  }
}

void runExport(const Options& options, const CommandContext& context) {
  const ModelSetup setup = modelSetupOf(options);
  const ExportTarget& target = exportTargetNamed(setup.settings.target);
  const std::shared_ptr<Device> device = openDevice(options);
  LoadedModel model(setup, *device, context.job.quiet(), LoadedModel::Purpose::Writing);
  const std::vector<Recipe> recipes = modelRecipesOf(options, model.model());
  if (recipes.size() > 1) {
    throw InputError("export takes one recipe");
  }
  const ExportRun run{setup, recipes.front(), options.model.saveModel};
  const ExportResult result = exportModel(model, run.recipe, target, run.folder, context.job);
  if (options.json) {
    printJson(toJson(run, result));
  } else {
    printLine(fmt::format("{} under {}, for {}", result.model, result.recipe.name, target.name));
    printLine();
    printTable(result.summary);
    printLine();
    for (const std::string& note : result.notes) {
      printLine(note);
    }
    printWritten(bytesText(result.bytes), run.folder, options);
  }
  saveResults([&](const Job&) { return exportSection(run, result); }, options, context);
}

void runTokenize(const Options& options, const CommandContext& context) {
  const TokenFile file(options.model.data, options.paths.front(), std::numeric_limits<Token>::max(),
                       {.keepsLineEnds = true, .readsRecords = false}, context.job);
  if (options.json) {
    printJson({{"count", file.size()}, {"ids", file.read({0, file.size()})}});
    return;
  }
  constexpr std::size_t kPerLine = 16;
  IndexRange{0, file.size()}.forEachPiece(kPerLine, [&](IndexRange line) {
    context.job.check();
    printLine(fmt::to_string(fmt::join(file.read(line), " ")));
  });
}

}  // namespace taper
