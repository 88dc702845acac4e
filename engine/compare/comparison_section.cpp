
#include <nlohmann/json.hpp>

#include "engine/compare/compare_charts.h"
#include "engine/compare/compare_tables.h"
#include "engine/compare/example.h"
#include "engine/compare/findings.h"
#include "engine/present/cells.h"
#include "engine/study/command_text.h"

namespace taper {
namespace {

CommandText compareCommand(const CompareRequest& request, const Comparison* fixed) {
  CommandText command("compare");
  command.addPaths({request.reference, request.other});
  command.addPathOption("fixed", fixed != nullptr ? fixed->request.other : "");
  command.addFields(compareFields(), request);
  for (const std::string& pattern : request.patterns) {
    command.addOption("tensors", pattern);
  }
  for (const std::string& rule : request.renames) {
    command.addOption("rename", rule);
  }
  command.addReading(request.reading());
  if (request.quantizer) {
    command.addRecipe(*request.quantizer);
  }
  return command;
}

}  // namespace

ReportSection comparisonSection(const Comparison& comparison, const Comparison* fixed,
                                const Job& job) {
  ReportSection section{comparison.costs.empty() ? "Where two runs part" : "What quantizing cost",
                        comparisonTitle(comparison)};
  for (const Finding& finding : findingsOf(comparison, fixed)) {
    section.findings.push_back(finding.heading + ": " + finding.text);
  }
  section.notes = {"Errors cover the pairs of finite values, and are summed in double on the CPU."};
  if (comparison.samples.size() > 1) {
    section.notes.emplace_back("The table covers all samples, and the first divergence is of one.");
  }
  if (isExample(comparison.request.reference)) {
    section.notes.emplace_back("These runs are Taper's example, on synthetic values.");
  }
  const auto failures = std::ranges::count_if(comparison.tensors, &ComparedTensor::failures);
  section.outcomes = {{{"Run", "", false}, {"Failing", "Tensors that differ too much"}},
                      {{{{comparison.request.other.filename()}, countCell(failures)}}}};
  section.setResult(toJson(comparison));
  section.addTable("The quantized tensors, from the one that lost most", costTable(comparison));
  if (!comparison.failsOnlyInCosts() || fixed != nullptr) {
    const Table table = excerptOf(fixed != nullptr ? fixTable(comparison, *fixed)
                                                   : comparisonTable(comparison, Columns::Main),
                                  comparison);
    section.addTable(table.rows.size() < comparison.tensors.size()
                         ? "Some of the tensors, in the order of execution"
                         : "Each tensor, in the order of execution",
                     table);
  }
  if (comparison.wrongCodes) {
    section.addTable("Wrong codes", wrongCodesTable(*comparison.wrongCodes));
  }

  const CommandText command = compareCommand(comparison.request, fixed);
  using enum CompareChartKind;
  const CompareChartKind byDefault = defaultChartOf(comparison);
  section.figures.push_back(command.figure(errorByLayerChart(comparison, fixed, byDefault),
                                           kCompareChartNames, byDefault));
  if (comparison.firstDivergence) {
    const PairDetails details =
        pairDetailsOf(comparison, fixed, comparison.mostRelevantTensor(), job);
    for (const CompareChartKind kind : {Input, Histogram}) {
      section.figures.push_back(command.figure(pairChart(details, kind), kCompareChartNames, kind));
    }
  }
  command.addTo(section);
  return section;
}

}  // namespace taper
