#include "engine/study/study_report.h"

#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "engine/present/local_paths.h"
#include "engine/study/runs_table.h"

namespace taper {

Report studyReport(const RunLog& log, std::vector<ReportSection> live, const std::string& title) {
  return studyReport(log, std::move(live), title, recommend(log));
}

Report studyReport(const RunLog& log, std::vector<ReportSection> live, const std::string& title,
                   const std::optional<Recommendation>& recommendation) {
  std::ranges::for_each(live, hideLocalFolders);
  std::erase_if(live, [&log](const ReportSection& section) {
    return std::ranges::any_of(log.runs, [&section](const StudyRun& run) {
      return run.freshness != Freshness::Stale && run.section.title == section.title &&
             run.section.scope == section.scope && run.section.findings == section.findings;
    });
  });
  const bool hasSeveral = live.size() + log.runs.size() > 1;
  for (const StudyRun& run : log.runs) {
    ReportSection& section = live.emplace_back(run.section);
    if (hasSeveral) {
      section.title = fmt::format("Run {}: {}", &run - log.runs.data() + 1, section.title);
    }
    if (run.origin != reportOrigin()) {
      section.notes.push_back("This run is from " + run.origin + ".");
    }
    if (run.freshness == Freshness::Stale) {
      section.findings.push_back(freshnessText(run));
    }
  }
  Report report = reportOf(std::move(live), title);
  if (recommendation) {
    report.recommendation = recommendation->section;
  }
  if (log.runs.size() > 1) {
    report.runs = runsTable(log);
  }
  return report;
}

Json runsJson(const RunLog& log) {
  Json runs = Json::array();
  for (const StudyRun& run : log.runs) {
    runs.push_back({{"command", run.command()},
                    {"command_line", run.section.command},
                    {"time", run.time},
                    {"title", run.section.title},
                    {"findings", run.section.findings},
                    {"baseline", &run == log.baselineRun()},
                    {"stale", run.freshness == Freshness::Stale},
                    {"sources_gone", run.freshness == Freshness::Gone},
                    {"result", Json::parse(run.section.result)}});
  }
  return runs;
}

}  // namespace taper
