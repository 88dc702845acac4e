#include "datasets/training/time_series.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/format.h>

#include "datasets/io/csv_cells.h"
#include "datasets/io/text_file.h"
#include "datasets/readers/file_kind.h"

namespace taper {
namespace {

bool namesTime(std::string name) {
  if (name == "t") {
    return true;  // A capital one is a temperature.
  }
  constexpr std::array kNames{"",   "date",       "time",  "datetime", "timestamp",
                              "ds", "unnamed: 0", "index", "step",     "id"};
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  return std::ranges::count(kNames, name) > 0;
}

/// pandas numbers the columns that have no names, after an empty cell if it writes its index.
bool countsColumns(std::span<const std::string_view> cells) {
  cells = cells.subspan(cells.front().empty() ? 1 : 0);
  for (std::size_t at = 0; at < cells.size(); ++at) {
    if (cells[at] != std::to_string(at)) {
      return false;
    }
  }
  return true;
}

/// A first row is a header if it counts the columns, or has text above a number.
bool isHeader(CsvCells table) {
  const std::vector<std::string_view> first = table.cells();
  if (!table.nextRow()) {
    return false;
  }
  if (countsColumns(first)) {
    return true;
  }
  for (std::size_t at = 0; at < std::min(first.size(), table.cells().size()); ++at) {
    if (!numberIn(first[at]) && numberIn(table.cells()[at])) {
      return true;
    }
  }
  return false;
}

/// Leaves the table on its first row of values.
std::vector<std::string> takeColumnNames(CsvCells& table, bool hasHeader) {
  std::vector<std::string> names(table.cells().begin(), table.cells().end());
  if (hasHeader) {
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

void appendRow(const CsvCells& table, const std::vector<std::size_t>& places, TimeSeries& series,
               const Path& path) {
  for (std::size_t index = 0; index < places.size(); ++index) {
    const std::string_view cell = table.cells()[places[index]];
    const std::optional<double> number = numberIn(cell);
    if (!number || !(std::fabs(*number) < 1e30)) {
      refuse(path, fmt::format("line {} has '{}' for {}, where a number belongs; fill the gap, or "
                               "choose other columns",
                               table.line(), cell, series.columns[index].name));
    }
    series.columns[index].values.push_back(*number);
  }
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
  TimeSeries series{.hasHeader = isHeader(table)};
  const std::vector<std::string> names = takeColumnNames(table, series.hasHeader);
  std::vector<std::size_t> places;
  for (const std::string& name : wanted) {
    places.push_back(std::ranges::find(names, name) - names.begin());
    if (places.back() == names.size()) {
      refuse(path, fmt::format("has no column '{}', only {}", name, fmt::join(names, ", ")));
    }
  }
  for (std::size_t at = 0; at < names.size() && wanted.empty(); ++at) {
    if (!namesTime(names[at]) && holdsNumbers(table, at)) {
      places.push_back(at);
    } else {
      series.leftOut.push_back(names[at].empty() ? "the first" : names[at]);
    }
  }
  if (places.empty()) {
    refuse(path, "has no column of numbers to forecast");
  }
  for (const std::size_t place : places) {
    series.columns.push_back({names[place]});
  }
  std::size_t line = table.line();
  do {
    job.check();
    if (names.size() == 1 && table.line() != line++) {
      refuse(path, fmt::format("line {} has no number; fill the gap", line - 1));
    }
    if (table.cells().size() != names.size()) {
      refuse(path, fmt::format("line {} has {} cells, not {}", table.line(), table.cells().size(),
                               names.size()));
    }
    appendRow(table, places, series, path);
  } while (table.nextRow());
  return series;
}

}  // namespace taper
