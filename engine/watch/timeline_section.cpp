
#include <cmath>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "engine/present/cells.h"
#include "engine/present/text.h"
#include "engine/study/command_text.h"
#include "engine/watch/timeline_charts.h"

namespace taper {
namespace {

std::vector<std::string> timelineFindings(const Timeline& timeline) {
  std::vector<float> finite = timeline.amaxes;
  std::erase_if(finite, [](float amax) { return !std::isfinite(amax); });
  std::vector<std::string> findings{finite.empty()
                                        ? "No step has a finite amax."
                                        : fmt::format("Over {}, its amax ranges from {} to {}.",
                                                      countText(timeline.steps.size(), "step"),
                                                      numberText(std::ranges::min(finite)),
                                                      numberText(std::ranges::max(finite)))};
  if (!timeline.triggers.empty()) {
    const auto& [step, cause] = *timeline.triggers.begin();
    findings.push_back(
        fmt::format("The recorder was first triggered at step {}: {}.", step, cause));
  }
  for (const Timeline::Variant& variant : timeline.variants) {
    const auto worst = std::ranges::min_element(
        variant.analyses, {}, [](const auto& entry) { return qualityOf(entry.second.errors); });
    if (worst == variant.analyses.end()) {
      continue;
    }
    const ErrorSums& errors = worst->second.errors;
    const std::string dumps = countText(variant.analyses.size(), "dump");
    if (errors.sqnrDb() == kInfinity) {
      findings.push_back(fmt::format("Under {}, nothing is lost in {}.", variant.name, dumps));
    } else {
      findings.push_back(fmt::format(
          "Under {}, the worst of {} is step {} ({}), with an underflow of {} and an overflow of "
          "{}.",
          variant.name, dumps, worst->first, decibelsText(errors),
          shareText(errors.underflow, errors.count), shareText(errors.overflow, errors.count)));
    }
  }
  if (!timeline.isExact()) {
    findings.emplace_back("The dumps hold sketches, so these errors are estimates.");
  }
  return findings;
}

Table timelineOutcomes(const Timeline& timeline) {
  Table table{{{"Recipe", "", false}, {"Worst (dB)", "The lowest SQNR"}}};
  for (const Timeline::Variant& variant : timeline.variants) {
    double worst = kInfinity;
    for (const auto& [step, analysis] : variant.analyses) {
      worst = std::min(worst, analysis.errors.sqnrDb());
    }
    table.rows.push_back({{{variant.name}, figureCell(worst, fmt::format("{:.2f}", worst))},
                          variant.quantization.format});
  }
  return table;
}

}  // namespace

ReportSection timelineSection(const Path& folder, const std::vector<Recipe>& recipes,
                              const Timeline& timeline) {
  ReportSection section{"A tensor over time", timeline.tensor + " in " + folder.string()};
  section.findings = timelineFindings(timeline);
  section.notes = timeline.failures;
  section.outcomes = timelineOutcomes(timeline);
  section.setResult(toJson(timeline));
  section.addTable("Each dump", timelineTable(timeline));
  CommandText command("timeline");
  command.addPaths({folder});
  command.addOption("tensors", patternFor(timeline.tensor));
  for (const Recipe& recipe : recipes) {
    command.addRecipe(recipe);
  }
  using enum TimelineChartKind;
  for (const TimelineChartKind kind : {Amax, Scale, Error}) {
    section.figures.push_back(
        command.figure(timelineChart(timeline, kind), kTimelineChartNames, kind));
  }
  command.addTo(section);
  return section;
}

std::string timelineHeadline(const Timeline& timeline) {
  return timeline.tensor + ": " + timelineFindings(timeline).front();
}

}  // namespace taper
