#include "engine/compare/compare_charts.h"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "engine/compare/findings.h"
#include "engine/present/error_histogram.h"
#include "engine/present/text.h"
#include "kernels/statistics/value_range.h"

namespace taper {
namespace {

using Tone = Series::Tone;

constexpr const char* kFixedName = "After the fix";

/// Returns NaN for a value that a logarithmic axis cannot show.
double drawable(double value) {
  return value > 0 ? value : kNan;
}

double errorOf(const DifferenceSums& sums, bool isRelative) {
  return drawable(isRelative ? sums.informativeError() : sums.maxError);
}

double thresholdOf(const PairResult& pair, bool isRelative) {
  return drawable(isRelative ? pair.limits.relativeError.value_or(0)
                             : pair.limits.tolerance.absolute);
}

std::size_t countWithoutSize(const std::vector<Point>& points) {
  return std::ranges::count_if(points, [](const Point& point) { return !isFinite(point.y); });
}

/// Returns a y range with room for the zone's label above all points.
std::optional<Interval> rangeWithHeadroom(const std::vector<Series>& all) {
  ValueRange range;
  for (const Series& series : all) {
    for (const Point& point : series.points) {
      if (isFinite(point.y)) {
        range.include(point.y);
      }
    }
  }
  if (range.empty()) {
    return std::nullopt;
  }
  const double margin = std::pow(4 * range.max / range.min, 0.06);
  return Interval{range.min / margin, range.max * margin * margin * margin};
}

Series fixedErrors(const Comparison& comparison, const Comparison& fixed, bool isRelative) {
  std::map<std::string, std::size_t> places;
  for (std::size_t index = 0; index < comparison.tensors.size(); ++index) {
    places[comparison.shown(index).name()] = index;
  }
  Series series{
      .name = kFixedName, .style = Series::Style::Dots, .tone = Tone::Good, .variation = 1};
  for (std::size_t index = 0; index < fixed.tensors.size(); ++index) {
    if (const auto place = places.find(fixed.shown(index).name()); place != places.end()) {
      series.points.push_back({static_cast<double>(place->second + 1),
                               errorOf(fixed.tensors[index].total.sums, isRelative), place->first,
                               place->second});
    }
  }
  return series;
}

Chart overlayChart(const PairDetail& detail, const PairDetail* fixed) {
  Chart chart{.title = "Both runs around the worst value",
              .x = {.title = "Index, in row-major order", .scale = Axis::Scale::Whole},
              .y = {.title = "Value"}};
  const auto add = [&](Series series, const std::vector<double>& values) {
    for (std::size_t place = 0; place < values.size(); ++place) {
      series.points.push_back(
          {static_cast<double>(detail.firstIndex + place), values[place],
           "difference " + numberText(detail.other[place] - detail.reference[place])});
    }
    chart.series.push_back(std::move(series));
  };
  add({.name = "Reference", .tone = Tone::Faint, .leading = true}, detail.reference);
  add({.name = fixed != nullptr ? "Before the fix" : "Other run",
       .style = Series::Style::Dots,
       .tone = Tone::Bad},
      detail.other);
  if (const WorstPair& worst = detail.worst; worst.reference != worst.other) {
    chart.series.push_back({.name = "Worst",
                            .remark = ": " + numberText(worst.other - worst.reference),
                            .style = Series::Style::Mark});
    chart.series.back().add(static_cast<double>(worst.index),
                            isFinite(worst.other) ? worst.other : worst.reference);
  }
  chart.x.range = {static_cast<double>(detail.firstIndex) - 1,
                   static_cast<double>(detail.firstIndex + detail.other.size())};
  return chart;
}

Chart byInputChart(const PairDetail& detail, const PairDetail* fixed) {
  const bool hasInput = !detail.inputName.empty();
  Chart chart{.title = hasInput ? "Error against the operation's input"
                                : "Error against the reference's value",
              .x = {.title = hasInput ? "Value of " + detail.inputName : "Value in the reference"},
              .y = {.title = "Other run − reference"}};
  chart.series.push_back(
      {.name = fixed != nullptr ? "Before the fix" : "Other run",
       .remark = fmt::format(" ({} of the values)", countText(detail.byInput.size())),
       .style = Series::Style::Dots,
       .tone = Tone::Bad,
       .leading = true,
       .points = detail.byInput});
  if (countWithoutSize(detail.byInput) > 0) {
    chart.subtitle = " · NaN and Inf are not drawn; the difference map has them";
  }
  if (fixed != nullptr && fixed->inputName == detail.inputName) {
    chart.series.push_back({.name = kFixedName,
                            .style = Series::Style::Dots,
                            .tone = Tone::Good,
                            .leading = true,
                            .points = fixed->byInput});
  }
  return chart;
}

Chart differenceHistogram(const PairDetail& detail, const PairDetail* fixed) {
  std::vector<ErrorCurve> curves;
  const auto add = [&](const char* name, Tone tone, const PairDetail& own) {
    curves.push_back(
        {{.name = name, .style = Series::Style::Steps, .tone = tone, .leading = curves.empty()},
         &own.errors});
  };
  add(fixed != nullptr ? "Before the fix" : "Other run", Tone::Bad, detail);
  if (fixed != nullptr) {
    add(kFixedName, Tone::Good, *fixed);
  }
  Chart chart = errorHistogramOf(curves);
  chart.title = "Size of the differences";
  if (chart.x.range && detail.tolerance.absolute > 0) {
    chart.zones.push_back({"Over the absolute tolerance", {detail.tolerance.absolute, kInfinity}});
  } else if (!chart.x.range) {
    chart.message = "No finite value differs.";
  }
  return chart;
}

Chart differenceMap(const PairDetail& detail, const std::string& title) {
  const CellGrid& grid = detail.differences;
  const std::size_t columns = rowLengthOf(detail.shape);
  const auto axis = [](const char* name, std::size_t count) {
    return Axis{.title = name,
                .scale = Axis::Scale::Whole,
                .range = Interval{-0.5, static_cast<double>(count) - 0.5}};
  };
  Chart chart{.title = title, .subtitle = " · " + shapeText(detail.shape)};
  chart.x = axis("Place in the row", columns);
  chart.y = axis("Row", countOf(detail.shape) / columns);
  chart.cells = grid;
  if (grid.rowsPerCell * grid.columnsPerCell > 1) {
    chart.subtitle +=
        fmt::format(" · largest of each {}×{}", grid.rowsPerCell, grid.columnsPerCell);
  }
  chart.subtitle +=
      std::ranges::all_of(grid.values, isFinite<float>) ? "" : " · magenta: NaN or Inf";
  chart.subtitle += grid.framed ? " · red frame: worst" : "";
  return chart;
}

}  // namespace

Chart errorByLayerChart(const Comparison& comparison, const Comparison* fixed,
                        CompareChartKind kind) {
  if (kind == CompareChartKind::Cost) {
    return costChart(comparison);
  }
  const bool isRelative = kind == CompareChartKind::Relative;
  Chart chart{.title = isRelative ? "Relative error by layer" : "Error by layer",
              .subtitle = comparisonTitle(comparison),
              .x = {.title = "Tensor, in the order of execution", .scale = Axis::Scale::Whole},
              .y = {.title = isRelative ? "‖difference‖ / ‖reference‖" : "Largest absolute error",
                    .scale = Axis::Scale::Log2,
                    .inDecades = true}};
  Series threshold{.name = isRelative ? "Limit" : "Absolute tolerance", .tone = Tone::Faint};
  Series passing{.name = "Passes", .style = Series::Style::Dots, .leading = true};
  Series failing{.name = "Fails",
                 .style = Series::Style::Dots,
                 .tone = Tone::Bad,
                 .variation = 2,
                 .leading = true};
  std::size_t identical = 0;
  for (std::size_t index = 0; index < comparison.tensors.size(); ++index) {
    const PairResult& pair = comparison.shown(index);
    const Point point{static_cast<double>(index + 1),
                      errorOf(comparison.tensors[index].total.sums, isRelative), pair.name(),
                      index};
    if (pair.outcome != Outcome::Identical) {
      (pair.passes() ? passing : failing).points.push_back(point);
    }
    identical += pair.outcome == Outcome::Identical ? 1 : 0;
    if (const double own = thresholdOf(pair, isRelative);
        isFinite(own) && pair.outcome != Outcome::Identical) {
      threshold.add(point.x - 0.4, own);
      threshold.add(point.x + 0.4, own);
    }
  }
  for (const Series& series : {threshold, passing, failing}) {
    if (!series.points.empty()) {
      chart.series.push_back(series);
    }
  }
  if (fixed != nullptr) {
    chart.series.push_back(fixedErrors(comparison, *fixed, isRelative));
  }
  const double end = static_cast<double>(comparison.tensors.size()) + 1;
  chart.x.range = {-0.01 * end, 1.01 * end};
  if (const std::optional<std::size_t> first = comparison.firstDivergence) {
    const std::string& name = comparison.shown(*first).name();
    const Point point{static_cast<double>(*first + 1),
                      errorOf(comparison.tensors[*first].total.sums, isRelative), name, first};
    chart.series.push_back({.name = "First divergence",
                            .remark = " (" + comparison.cause->word + ")",
                            .style = Series::Style::Mark,
                            .points = {point}});
    chart.zones.push_back({"From " + name, {point.x - 0.5, kInfinity}});
  }
  chart.y.range = rangeWithHeadroom(chart.series);
  if (identical == comparison.tensors.size()) {
    chart.message = "Every tensor is identical.";
  } else if (identical > 0) {
    chart.subtitle += " · not drawn: " + countText(identical, "identical tensor");
  }
  if (const auto sizeless = countWithoutSize(failing.points); sizeless > 0) {
    chart.subtitle +=
        " · off the chart: " + countText(sizeless) + " with NaN, Inf or another shape";
    chart.message = chart.y.range ? "" : "The tensors differ only by NaN, Inf or their shapes.";
  }
  return chart;
}

Chart pairChart(const PairDetails& details, CompareChartKind kind) {
  const PairDetail& detail = details.own;
  const PairDetail* fixed = details.fixed ? &*details.fixed : nullptr;
  Chart chart;
  if (kind == CompareChartKind::FixedMap) {
    chart = fixed != nullptr ? differenceMap(*fixed, "Differences after the fix")
                             : Chart{.message = "There is no run after a fix with this tensor."};
  } else if (detail.other.empty()) {
    chart.message = "The shapes differ or are empty, so no values can be set side by side.";
  } else if (kind == CompareChartKind::Map) {
    chart = differenceMap(detail, fixed != nullptr ? "Differences before the fix" : "Differences");
  } else if (kind == CompareChartKind::Histogram) {
    chart = differenceHistogram(detail, fixed);
  } else {
    chart =
        kind == CompareChartKind::Input ? byInputChart(detail, fixed) : overlayChart(detail, fixed);
  }
  chart.subtitle.insert(0, detail.name);
  return chart;
}

}  // namespace taper
