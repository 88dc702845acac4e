#include "engine/present/chart.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/core.h>

#include "datasets/io/fingerprint.h"
#include "engine/present/text.h"

namespace taper {
namespace {

std::string field(std::string_view text) {
  std::string escaped;
  for (const char c : inertText(text)) {
    escaped.append(c == '"' ? 2 : 1, c);
  }
  return escaped.find_first_of(",;\"\r\n") == std::string::npos ? escaped : '"' + escaped + '"';
}

std::string coordinate(const Axis& axis, double value) {
  if (axis.scale == Axis::Scale::Categories) {
    return field(axis.categories.at(std::lround(value)));
  }
  return std::isnan(value) ? "" : fmt::format("{}", value);
}

std::string yFields(const Chart& chart, const Series& series, const Point& point) {
  std::string y = coordinate(chart.y, point.y);
  if (chart.secondY) {
    y.insert(series.onSecondAxis ? 0 : y.size(), ",");
  }
  if (!chart.whiskerTitle.empty()) {
    y += "," + (point.whisker ? coordinate(chart.y, *point.whisker) : "");
  }
  if (!chart.bandTitle.empty()) {
    y += point.band ? fmt::format(",{},{}", point.band->from, point.band->to) : ",,";
  }
  return y;
}

std::string mapCsv(const Chart& chart, const CellGrid& grid) {
  std::string csv = fmt::format("Name,Map column,Map row,{}\n", field(grid.title));
  for (std::size_t cell = 0; cell < grid.values.size(); ++cell) {
    if (!grid.names[cell].empty()) {
      csv += fmt::format("{},{},{},{}\n", field(grid.names[cell]), cell % grid.width,
                         field(chart.y.categories.at(cell / grid.width)), grid.values[cell]);
    }
  }
  return csv;
}

std::string cellsCsv(const Chart& chart, const CellGrid& grid) {
  std::string csv =
      fmt::format("{},{},{}\n", field(chart.y.title), field(chart.x.title), field(grid.title));
  for (std::size_t cell = 0; cell < grid.values.size(); ++cell) {
    csv +=
        fmt::format("{},{},{}\n", grid.firstRow + cell / grid.width * grid.rowsPerCell,
                    grid.firstColumn + cell % grid.width * grid.columnsPerCell, grid.values[cell]);
  }
  return csv;
}

}  // namespace

int recipeShade(std::string_view name) {
  constexpr std::uint64_t kShades = 4;
  name = name.find(',') == std::string_view::npos ? name.substr(0, name.find(' ')) : name;
  if (name.find_first_of(",-./_") == std::string_view::npos) {
    return 0;
  }
  Fingerprint hash;
  hash.add(name);
  return 1 + static_cast<int>((hash.value >> 20) % kShades);
}

ChartFileType chartFileType(const Path& path) {
  constexpr std::array kSuffixes{".png", ".svg", ".pdf", ".csv"};
  const auto* found = std::ranges::find(kSuffixes, suffixOf(path));
  if (found == kSuffixes.end()) {
    refuse(path, "end a chart's name in .png, .svg, .pdf or .csv");
  }
  return static_cast<ChartFileType>(found - kSuffixes.begin());
}

std::string chartCsv(const Chart& chart) {
  if (chart.cells) {
    return (chart.cells->names.empty() ? cellsCsv : mapCsv)(chart, *chart.cells);
  }
  std::string csv =
      fmt::format("Series,{},{}{}{},Note\n", field(chart.x.title), field(chart.y.title),
                  chart.secondY ? "," + field(chart.secondY->title) : "",
                  chart.whiskerTitle.empty() ? "" : "," + field(chart.whiskerTitle));
  if (!chart.bandTitle.empty()) {
    csv.insert(csv.rfind(",Note"),
               fmt::format(",Least of the {0},Greatest of the {0}", chart.bandTitle));
  }
  for (const Series& series : chart.series) {
    for (const Point& point : series.points) {
      csv += fmt::format("{},{},{},{}\n", field(series.name), coordinate(chart.x, point.x),
                         yFields(chart, series, point), field(point.note));
    }
  }
  return csv;
}

}  // namespace taper
