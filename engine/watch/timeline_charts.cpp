#include "engine/watch/timeline_charts.h"

#include <algorithm>

#include "engine/analysis/analysis_tables.h"
#include "engine/present/cells.h"

namespace taper {
namespace {

/// Thins a long log to the least and the greatest value of each stretch, and keeps its gaps.
std::vector<Point> stepPoints(const std::vector<std::size_t>& steps,
                              const std::vector<float>& values) {
  constexpr std::size_t kStretches = 600;
  std::vector<Point> points;
  const auto add = [&](std::size_t index) {
    if (const auto x = static_cast<double>(steps[index]); points.empty() || points.back().x != x) {
      points.push_back({x, values[index] > 0 ? values[index] : kNan});
    }
  };
  const IndexRange all{0, values.size()};
  all.forEachPiece(std::max<std::size_t>(all.pieceCount(kStretches), 1), [&](IndexRange stretch) {
    const auto own = std::span(values).subspan(stretch.begin, stretch.size());
    const auto [least, greatest] = std::ranges::minmax_element(own, {}, bitsOf);
    add(stretch.begin + (std::min(least, greatest) - own.begin()));
    add(stretch.begin + (std::max(least, greatest) - own.begin()));
  });
  return points;
}

Series variantSeries(const Timeline& timeline, const Timeline::Variant& variant) {
  const Format* format = variant.quantization.format;
  const auto namesakes = std::count_if(
      timeline.variants.data(), &variant,
      [format](const auto& earlier) { return earlier.quantization.format == format; });
  return {
      .name = variant.name,
      .remark = " (" + format->label + (variant.timing.empty() ? ")" : ", " + variant.timing + ")"),
      .format = format,
      .variation = static_cast<int>(namesakes),
      .shade = recipeShade(variant.name),
      .leading = &variant == timeline.variants.data(),
      .shaded = true};
}

Chart amaxOverTime(const Timeline& timeline) {
  Chart chart{.title = "Amax over the steps",
              .y = {.title = "Greatest magnitude", .scale = Axis::Scale::Log2, .inDecades = true}};
  chart.series.push_back(
      {.name = "Amax", .leading = true, .points = stepPoints(timeline.steps, timeline.amaxes)});
  Series nonfinite{.name = "NaN or Inf", .style = Series::Style::Events, .variation = 4};
  Series triggers{.name = "Triggered a dump", .style = Series::Style::Events, .variation = 3};
  double last = 1;
  for (std::size_t index = 0; index < timeline.steps.size(); ++index) {
    const float amax = timeline.amaxes[index];
    last = isFinite(amax) && amax > 0 ? amax : last;
    const Point point{static_cast<double>(timeline.steps[index]), last};
    if (!isFinite(amax) && (index == 0 || isFinite(timeline.amaxes[index - 1]))) {
      nonfinite.points.push_back(point);
    }
    if (const auto trigger = timeline.triggers.find(timeline.steps[index]);
        trigger != timeline.triggers.end()) {
      triggers.points.push_back({point.x, point.y, trigger->second});
    }
  }
  for (const Series& events : {nonfinite, triggers}) {
    if (!events.points.empty()) {
      chart.series.push_back(events);
    }
  }
  return chart;
}

Chart scaleOverTime(const Timeline& timeline) {
  Chart chart{.title = "Scale over the steps",
              .y = {.title = "Scale factor", .scale = Axis::Scale::Log2}};
  for (const Timeline::Variant& variant : timeline.variants) {
    Series series = variantSeries(timeline, variant);
    series.points = stepPoints(timeline.steps, variant.scales);
    for (const auto& [step, analysis] : variant.analyses) {
      if (variant.scales.empty() && analysis.scale) {
        series.add(static_cast<double>(step), *analysis.scale);
      }
    }
    if (!series.points.empty()) {
      chart.series.push_back(series);
    }
  }
  chart.message =
      chart.series.empty() ? "This is drawn where one scale serves the whole tensor." : "";
  return chart;
}

Chart errorOverTime(const Timeline& timeline) {
  Chart chart{.title = "Quantization error over the steps", .y = {.title = "SQNR (dB)"}};
  for (const Timeline::Variant& variant : timeline.variants) {
    Series& series = chart.series.emplace_back(variantSeries(timeline, variant));
    for (const auto& [step, analysis] : variant.analyses) {
      const ErrorSums& errors = analysis.errors;
      series.points.push_back(
          {static_cast<double>(step), errors.sqnrDb(),
           fmt::format("underflow {}, overflow {}", shareText(errors.underflow, errors.count),
                       shareText(errors.overflow, errors.count))});
    }
  }
  chart.message = chart.series.front().points.empty()
                      ? "This needs a dump of the tensor, and there is none yet."
                      : "";
  return chart;
}

}  // namespace

Chart timelineChart(const Timeline& timeline, TimelineChartKind kind,
                    std::optional<std::size_t> marked) {
  constexpr std::size_t kMostDotted = 60;
  constexpr std::array kMakers{amaxOverTime, scaleOverTime, errorOverTime};
  Chart chart = kMakers.at(static_cast<std::size_t>(kind))(timeline);
  const bool isEstimate = kind == TimelineChartKind::Error && !timeline.isExact();
  chart.subtitle = timeline.tensor + (isEstimate ? " · estimated from sketches" : "");

  chart.x = {.title = "Step", .scale = Axis::Scale::Whole};
  for (Series& series : chart.series) {
    if (series.style == Series::Style::Line && series.points.size() <= kMostDotted) {
      series.style = Series::Style::Curve;
    }
  }
  if (marked && !chart.series.empty() && !chart.series.front().points.empty()) {
    const auto distance = [&](const Point& point) {
      return std::fabs(point.x - static_cast<double>(*marked));
    };
    const Point nearest = std::ranges::min(chart.series.front().points, {}, distance);
    chart.series.push_back(
        {.name = "Step " + countText(*marked), .style = Series::Style::Mark, .points = {nearest}});
  }
  return chart;
}

Table timelineTable(const Timeline& timeline) {
  Table table{{{"Step"},
               {"Amax", "The greatest finite magnitude"},
               {"NaN, Inf", "How many values are not finite"}}};
  for (const Timeline::Variant& variant : timeline.variants) {
    const std::string& label = variant.name;
    table.columns.insert(table.columns.end(), {{label + " scale", "If one serves the whole tensor"},
                                               {label + " SQNR", "In dB"}});
  }
  for (const auto& [step, first] : timeline.variants.front().analyses) {
    TableRow row{{countCell(step), figureCell(first.amax, numberText(first.amax)),
                  countCell(first.errors.nonfinite)}};
    for (const Timeline::Variant& variant : timeline.variants) {
      const auto own = variant.analyses.find(step);
      const bool isKnown = own != variant.analyses.end();
      const double scale = isKnown ? own->second.scale.value_or(kNan) : kNan;
      row.cells.push_back(figureCell(scale, numberText(scale)));
      row.cells.push_back(isKnown ? sqnrCell(own->second.errors, own->second.exact) : Cell{"–"});
    }
    table.rows.push_back(row);
  }
  return table;
}

}  // namespace taper
