#include "datasets/training/time_series.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/format.h>

#include "datasets/io/text_file.h"
#include "datasets/readers/file_kind.h"
#include "datasets/training/csv_cells.h"

namespace taper {
namespace {

bool namesTime(std::string name) {
  constexpr std::array kNames{"",           "date", "time",  "datetime", "timestamp", "ds",
                              "unnamed: 0", "t",    "index", "step",     "id"};
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  return std::ranges::count(kNames, name) > 0;
}

/// A first row is a header if it has text above a number.
bool isHeader(CsvCells table) {
  const std::vector<std::string_view> first = table.cells();
  if (!table.nextRow()) {
    return false;
  }
  for (std::size_t at = 0; at < std::min(first.size(), table.cells().size()); ++at) {
    if (!numberIn(first[at]) && numberIn(table.cells()[at])) {
      return true;
    }
  }
  return false;
}

/// Leaves the table on its first row of values.
std::vector<std::string> takeColumnNames(CsvCells& table) {
  std::vector<std::string> names(table.cells().begin(), table.cells().end());
  if (isHeader(table)) {
    table.nextRow();
  } else {
    for (std::size_t at = 0; at < names.size(); ++at) {
      names[at] = fmt::format("column {}", at + 1);
    }
  }
  return names;
}

/// An empty cell is a gap in a column of numbers.
bool holdsNumbers(CsvCells table, std::size_t column) {
  constexpr int kRowsToLookAt = 100;
  for (int row = 0; row < kRowsToLookAt; ++row) {
    if (column < table.cells().size() && numberIn(table.cells()[column])) {
      return true;
    }
    if (!table.nextRow()) {
      break;
    }
  }
  return false;
}

}  // namespace

TimeSeries readTimeSeries(const Path& path, const std::vector<std::string>& wanted,
                          const Job& job) {
  if (kindOf(File::open(path)) == FileKind::LfsPointer) {
    refuse(path, kLfsPointerCause);
  }
  const std::string text = readTextFile(path, 1'000'000'000, "a time series");
  CsvCells table(text);
  if (text.find('\0') != std::string::npos || !table.nextRow()) {
    refuse(path, "is no table: a time series needs a CSV file with a row for each time");
  }
  const std::vector<std::string> names = takeColumnNames(table);
  for (const std::string& name : wanted) {
    if (std::ranges::count(names, name) == 0) {
      refuse(path, fmt::format("has no column '{}', only {}", name, fmt::join(names, ", ")));
    }
  }
  TimeSeries series;
  std::vector<std::size_t> places;
  for (std::size_t at = 0; at < names.size(); ++at) {
    if (wanted.empty() ? !namesTime(names[at]) && holdsNumbers(table, at)
                       : std::ranges::count(wanted, names[at]) > 0) {
      places.push_back(at);
      series.columns.push_back({names[at]});
    } else {
      series.leftOut.push_back(names[at]);
    }
  }
  if (places.empty()) {
    refuse(path, "has no column of numbers to forecast");
  }
  do {
    job.check();
    if (table.cells().size() != names.size()) {
      refuse(path, fmt::format("line {} has {} cells, not {}", table.line(), table.cells().size(),
                               names.size()));
    }
    for (std::size_t index = 0; index < places.size(); ++index) {
      const std::string_view cell = table.cells()[places[index]];
      const std::optional<double> number = numberIn(cell);
      if (!number || !(std::fabs(*number) < 1e30)) {
        refuse(path, fmt::format("line {} has '{}' for {}, where a number belongs; fill the gap, "
                                 "or choose other columns",
                                 table.line(), cell, series.columns[index].name));
      }
      series.columns[index].values.push_back(*number);
    }
  } while (table.nextRow());
  return series;
}

}  // namespace taper
