#include <algorithm>

#include <nlohmann/json.hpp>

#include "app/cli/commands.h"
#include "app/cli/outputs.h"
#include "app/cli/terminal.h"
#include "datasets/io/atomic_file.h"
#include "datasets/readers/readers.h"
#include "engine/study/recommendation.h"
#include "engine/study/runs_table.h"
#include "engine/study/study_file.h"
#include "engine/study/study_report.h"
#include "engine/study/tensors_section.h"

namespace taper {
namespace {

/// Works out the section on the tensors anew, as the flags may ask for other recipes.
ReportSection liveSection(const Options& options, std::string& source, const Job& job) {
  const std::shared_ptr<Device> device = openDevice(options);
  Document document = openInputs(options, job);
  document.workspace->setDevice(*device);
  Options own = options;
  own.withRivals = true;
  document.study = studyOf(own, document);
  const Dataset& dataset = document.workspace->dataset();
  checkSettings(
      options, {document.study.recipesFor(dataset), selectTensors(dataset, options.tensorPatterns)},
      dataset);
  source = dataset.title;
  return tensorsSection(document, options.tensorPatterns, options.allTensors, job);
}

bool asksAboutTensors(const Options& options) {
  return !options.recipe.empty() || !options.formats.empty() || !options.rivals.empty() ||
         !options.settings.empty() || !options.tensorPatterns.empty() || options.allTensors;
}

void printStudy(const Report& report, const RunLog& log) {
  const auto printAll = [](const std::vector<std::string>& lines) {
    std::ranges::for_each(lines, [](const std::string& line) { printLine(line); });
  };
  if (report.recommendation) {
    printAll(report.recommendation->findings);
    printLine("To make the checkpoint: " + report.recommendation->command);
    printLine();
  }
  if (report.sections.size() == 1 && !report.recommendation) {
    printAll(report.sections.front().findings);
    return;
  }
  for (const ReportSection& section : report.sections) {
    printLine(section.title + ". " + section.findings.front());
  }
  printLine();
  printTable(runsTable(log));
}

}  // namespace

void runReport(const Options& options, const CommandContext& context) {
  const Path path = options.paths.front();
  RunLog log;
  bool hasTensors = true;
  if (options.paths.size() == 1 && studyVersionOf(path)) {
    const StudyFile file(path);
    log = file.log();
    hasTensors = file.hasTensors();
  }
  log.checkSources(context.job);
  checkOutputs(options, log.sourcePaths());

  std::string source = path.filename();
  std::vector<ReportSection> live;
  if (hasTensors || asksAboutTensors(options)) {
    live.push_back(liveSection(options, source, context.job));
  } else if (log.runs.empty()) {
    refuse(path, "has no runs yet; --save-study adds one");
  }
  const std::optional<Recommendation> recommendation = recommend(log);
  if (!options.saveRecipe.empty() && !recommendation) {
    refuse(path, "has no run of eval or tune, so no recipe is recommended");
  }
  const Report report = studyReport(log, live, options.reportTitle, recommendation);

  if (!options.json) {
    printStudy(report, log);
  }
  if (!options.saveRecipe.empty()) {
    writeWholeFile(options.saveRecipe, recommendation->recipe.json);
    printWritten("the recipe", options.saveRecipe, options);
  }
  if (!options.report.empty()) {
    context.writeReport(report, options.report);
    printWritten("the report", options.report, options);
  }
  if (options.json) {
    auto charts = Json::array();
    for (const ReportSection& section : report.sections) {
      for (const Figure& figure : section.figures) {
        charts.push_back({{"title", figure.chart.title}, {"command", figure.command}});
      }
    }
    if (log.runs.empty()) {
      log.runs.push_back(
          runOf(live.front(), context.started, context.job));  // The analysis is the only run.
    }
    const ReportSection& first = recommendation ? recommendation->section : report.sections.front();
    printJson({{"source", source},
               {"output", orNull(options.report)},
               {"findings", live.empty() ? first.findings : live.front().findings},
               {"charts", charts},
               {"recommendation", recommendation ? toJson(*recommendation) : Json()},
               {"runs", runsJson(log)}});
  }
}

}  // namespace taper
