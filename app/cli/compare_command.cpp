#include <nlohmann/json.hpp>

#include "app/cli/commands.h"
#include "app/cli/terminal.h"
#include "engine/compare/compare_charts.h"
#include "engine/compare/compare_tables.h"
#include "engine/compare/example.h"
#include "engine/compare/findings.h"
#include "engine/present/text.h"
#include "engine/recipe/recipe_choices.h"
#include "kernels/base/input_error.h"

namespace taper {
namespace {

void printExcerpt(Table table, const Comparison& comparison, bool all) {
  const std::size_t count = table.rows.size();
  table = all ? table : excerptOf(table, comparison);
  printTable(table);
  if (table.rows.size() < count) {
    printLine("--all shows all " + countText(count) + ", with every figure.");
  }
  printLine();
}

void printComparison(const Comparison& comparison, const Comparison* fixed,
                     const Options& options) {
  if (options.json) {
    Json json = toJson(comparison);
    if (fixed != nullptr) {
      json["fixed"] = toJson(*fixed);
    }
    printJson(json);
    return;
  }
  const bool all = options.compare.all;
  printLine(comparisonTitle(comparison));
  printLine();
  if (!comparison.costs.empty()) {
    printFirstRows(costTable(comparison), all ? SIZE_MAX : 20);
    printLine();
  }
  if (!comparison.failsOnlyInCosts() || all || fixed != nullptr) {
    printExcerpt(fixed != nullptr ? fixTable(comparison, *fixed)
                                  : comparisonTable(comparison, all ? Columns::All : Columns::Main),
                 comparison, all);
  }
  if (comparison.wrongCodes && comparison.wrongCodes->count > 0) {
    printFirstRows(wrongCodesTable(*comparison.wrongCodes), all ? WrongCodes::kMostListed : 20);
    printLine();
  }
  for (const Finding& finding : findingsOf(comparison, fixed)) {
    printLine(finding.heading + ": " + finding.text);
  }
}

Chart chosenChart(const Comparison& comparison, const Comparison* fixed, const Options& options,
                  const Job& job) {
  const auto kind = chartKindOf(options, kCompareChartNames, defaultChartOf(comparison));
  if (!showsOneTensor(kind)) {
    return errorByLayerChart(comparison, fixed, kind);
  }
  const std::string& wanted = options.compare.chartTensor;
  const std::optional<std::size_t> tensor =
      wanted.empty() ? comparison.mostRelevantTensor() : comparison.find(wanted);
  if (!tensor) {
    throw InputError("--chart-tensor: no compared tensor is named '" + wanted + "'");
  }
  const PairDetails details = pairDetailsOf(comparison, fixed, *tensor, job);
  return pairChart(details, kind);
}

CompareRequest compareRequestOf(const Options& options) {
  const CompareOptions& own = options.compare;
  CompareRequest request = compareFields().with({}, options.fields);
  request.reference = own.example ? Path(kExampleReference) : Path(options.paths.at(0));
  request.other = own.example ? Path(kExamplePort) : Path(options.paths.at(1));
  request.renames = own.renames;
  request.patterns = options.tensorPatterns;
  const ReadOptions reading = sourcesOf(options).reading;
  request.readAs = reading.codes;
  request.raw = reading.raw;
  request.asStored = reading.asStored;
  if (!options.recipe.empty() || !options.formats.empty() || !options.settings.empty()) {
    Settings flags = settingsOf(options);
    for (const std::string& format : options.formats) {
      settingFields().named("format").set(flags, format);
    }
    request.quantizer =
        (options.recipe.empty() ? Recipe() : recipeWithChoices(options.recipe)).with(flags);
  }
  return request;
}

}  // namespace

void runCompare(const Options& options, const CommandContext& context) {
  if (options.paths.size() != (options.compare.example ? 0 : 2)) {
    throw InputError("compare takes REFERENCE and OTHER, or --example; see --help");
  }
  CompareRequest request = compareRequestOf(options);
  const Path fixedPath =
      options.compare.example ? Path(kExampleFixed) : Path(options.compare.fixed);
  const Comparison comparison = compareDumps(request, context.job);
  std::optional<Comparison> after;
  if (!fixedPath.empty()) {
    request.other = fixedPath;
    after = compareDumps(request, context.job);
  }
  const Comparison* fixed = after ? &*after : nullptr;
  const Chart chart =
      options.charts.empty() ? Chart() : chosenChart(comparison, fixed, options, context.job);
  printComparison(comparison, fixed, options);
  writeCharts(chart, options, context);
  saveResults([&](const Job& job) { return comparisonSection(comparison, fixed, job); }, options,
              context);
  if (!comparison.passes()) {
    throw CheckFailed();
  }
}

}  // namespace taper
