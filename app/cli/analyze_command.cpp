
#include <nlohmann/json.hpp>

#include "app/cli/commands.h"
#include "app/cli/terminal.h"
#include "engine/analysis/analysis_tables.h"
#include "engine/analysis/best_scales.h"
#include "engine/analysis/chart_catalog.h"
#include "engine/recipe/recipe_file.h"
#include "engine/study/tensors_section.h"
#include "kernels/base/input_error.h"

namespace taper {
namespace {

void printModel(const ModelAnalysis& model) {
  printTable(resultsTable(model));
  printLine();
  printLine(coverageText(model));
  Table summary = summaryTable(model);
  summary.columns.insert(summary.columns.end(), {{"Worst tensor", "", false}, {"How", "", false}});
  for (std::size_t index = 0; index < model.variants.size(); ++index) {
    const Variant& variant = model.variants[index];
    summary.rows[index].cells.push_back(
        {variant.worstRow ? model.rows[*variant.worstRow].name : ""});
    summary.rows[index].cells.push_back({variant.description});
  }
  printTable(summary);
}

/// Prints and returns the tensors that could not be read. Throws InputError if none could be.
std::vector<Skipped> reportFailures(const ModelAnalysis& model) {
  std::vector<Skipped> failed;
  for (const ModelRow& row : model.rows) {
    if (row.analyses.empty()) {
      failed.push_back({row.name, row.failure});
    }
  }
  if (failed.size() == model.rows.size()) {
    throw InputError(failed.front().text());
  }
  printSkipped(failed);
  return failed;
}

ChartRequest chartRequestOf(const Options& options, const ModelRequest& request,
                            const ModelAnalysis& model, const Dataset& dataset) {
  const ChartKind byDefault = request.tensors.size() == 1 ? ChartKind::Precision : ChartKind::Worst;
  ChartRequest chart{chartKindOf(options, kChartKindNames, byDefault), request};
  chart.tensor = model.rows[model.ranking.empty() ? 0 : model.ranking.front()].tensor;
  if (!options.slice.empty()) {
    chart.slice = Slice::parse(options.slice, dataset.tensors[chart.tensor]);
  }
  return chart;
}

}  // namespace

void runAnalyze(const Options& options, const CommandContext& context) {
  const std::shared_ptr<Device> device = openDevice(options);
  Document document = openInputs(options, context.job);
  document.workspace->setDevice(*device);
  document.study = studyOf(options, document);
  Workspace& workspace = *document.workspace;
  const Dataset& dataset = workspace.dataset();
  ModelRequest request{document.study.recipesFor(dataset),
                       selectTensors(dataset, options.tensorPatterns), options.allTensors};
  checkSettings(options, request, dataset);
  if (options.bestScale) {
    Recipe& recipe = document.study.recipe;
    recipe = withBestScales(recipe, workspace, tensorsToTune(dataset, request), context.job);
    request.recipes = document.study.recipesFor(dataset);
  }
  const ModelAnalysis model = analyzeModel(workspace, request, context.job);

  std::vector<Skipped> skipped = reportFailures(model);
  if (options.device != "auto" && !document.studyPath.empty() &&
      model.devices() != device->description()) {
    printNotice("the study's saved figures are not worked out again on " + device->description());
  }
  skipped.insert(skipped.begin(), dataset.skipped.begin(), dataset.skipped.end());
  if (options.json) {
    printJson(toJson(model, skipped));
  } else {
    printModel(model);
  }
  if (!options.charts.empty()) {
    const ChartRequest chart = chartRequestOf(options, request, model, dataset);
    writeCharts(exactChart(workspace, chart, context.job), options, context);
  }
  if (!options.saveRecipe.empty()) {
    saveRecipe(request.recipes.front(), options.saveRecipe);
  }
  if (!options.saveStudy.empty()) {
    scanModel(workspace, [] {}, context.job);
  }
  if (!model.ranking.empty() || !options.report.empty()) {
    saveResults(
        std::bind_front(tensorsSection, document, options.tensorPatterns, options.allTensors),
        options, context, &document);
  } else if (!options.saveStudy.empty()) {
    saveStudy(document, options.saveStudy, context.job);
  }
}

}  // namespace taper
