#include "engine/present/report.h"

#include <ctime>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "datasets/io/json_file.h"
#include "engine/present/local_paths.h"
#include "engine/present/text.h"
#include "kernels/base/parallel.h"
#include "kernels/cpu/host.h"

namespace taper {

void ReportSection::addTable(std::string tableTitle, Table table) {
  constexpr std::size_t kMostRows = 20;
  if (table.rows.size() > kMostRows) {
    tableTitle += fmt::format(" (the first {} of {})", kMostRows, countText(table.rows.size()));
    table.rows.resize(kMostRows);
  }
  if (!table.rows.empty()) {
    tables.push_back({std::move(tableTitle), std::move(table)});
  }
}

void ReportSection::setResult(Json json) {
  constexpr std::size_t kMostEntries = 10'000;
  for (Json& value : json) {
    if (value.is_array() && value.size() > kMostEntries) {
      value = nullptr;
    }
  }
  result = jsonText(json);
}

std::string reportOrigin() {
  const std::string processor = processorName();
  return fmt::format("Taper " TAPER_VERSION " · {} · {}{}", localTimeText("%Y-%m-%d"),
                     processor.empty() ? "" : processor + ", ", countText(threadCount(), "thread"));
}

Report reportOf(std::vector<ReportSection> sections, const std::string& title) {
  std::ranges::for_each(sections, hideLocalFolders);
  const std::string own = sections.size() == 1 ? sections[0].title : "Precision report";
  return {title.empty() ? own : title, reportOrigin(), std::move(sections)};
}

ReportFileType reportFileType(const Path& path) {
  const std::string suffix = suffixOf(path);
  if (suffix != ".html" && suffix != ".htm" && suffix != ".pdf") {
    refuse(path, "end a report's name in .html or .pdf");
  }
  return suffix == ".pdf" ? ReportFileType::Pdf : ReportFileType::Html;
}

}  // namespace taper
