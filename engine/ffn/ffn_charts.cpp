#include "engine/ffn/ffn_charts.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include <fmt/core.h>

#include "engine/ffn/ffn_tables.h"
#include "engine/present/error_histogram.h"
#include "engine/present/text.h"

namespace taper {
namespace {

using Kind = FfnVariant::Kind;
using Style = Series::Style;

constexpr double kMega = 1e6;
constexpr double kGiga = 1e9;

Axis logAxis(std::string title) {
  return {.title = std::move(title), .scale = Axis::Scale::Log2, .plainLabels = true};
}

/// The axis spans at least two octaves, so that its ticks are powers of two.
Axis tokenAxis(const FfnSweep& sweep) {
  Axis axis = logAxis("Tokens");
  const std::vector<std::size_t> counts = sweep.tokenCounts();
  if (!counts.empty() && counts.back() < 4 * counts.front()) {
    axis.range = {std::max(0.7, static_cast<double>(counts.front()) / 2.2),
                  static_cast<double>(counts.back()) * 2.2};
  }
  return axis;
}

Series seriesOf(const FfnSweep& sweep, std::size_t index, Style style) {
  const FfnVariant& variant = sweep.variants[index];
  return {.name = variant.label(),
          .style = style,
          .format = variant.format,
          .variation = variant.kind == Kind::Unfused ? 1 : (variant.kind == Kind::Skipping ? 2 : 0),
          .leading = index == sweep.leadingVariant()};
}

/// Adds a curve per variant. `pointOf` leaves a measurement out by giving NaN.
Chart withCurves(Chart chart, const FfnSweep& sweep,
                 const std::function<Point(const Measurement&)>& pointOf) {
  for (std::size_t index = 0; index < sweep.variants.size(); ++index) {
    Series series = seriesOf(sweep, index, Style::Curve);
    for (const Measurement& measurement : sweep.measurements) {
      if (const Point point = pointOf(measurement);
          measurement.variant == index && !std::isnan(point.y)) {
        series.points.push_back(point);
      }
    }
    if (!series.points.empty()) {
      chart.series.push_back(std::move(series));
    }
  }
  return chart;
}

double tokensOf(const Measurement& measurement) {
  return static_cast<double>(measurement.tokens);
}

Chart speedupChart(const FfnSweep& sweep) {
  const Chart frame{.title = "Speedup over FP32",
                    .x = tokenAxis(sweep),
                    .y = {.title = "Times as fast as FP32", .fromZero = true}};
  return withCurves(frame, sweep, [&](const Measurement& point) {
    return Point{tokensOf(point), sweep.speedup(point, Kind::Fp32)};
  });
}

Chart timeChart(const FfnSweep& sweep) {
  const Chart frame{.title = "Time of one block, with whiskers to the p90",
                    .x = tokenAxis(sweep),
                    .y = logAxis("Median time (ms)"),
                    .whiskerTitle = "p90 (ms)"};
  return withCurves(frame, sweep, [](const Measurement& point) {
    return Point{
        .x = tokensOf(point), .y = point.medianMs, .note = point.plan, .whisker = point.p90Ms};
  });
}

Chart scratchChart(const FfnSweep& sweep) {
  const Chart frame{.title = "Scratch memory",
                    .x = tokenAxis(sweep),
                    .y = {.title = "Scratch memory (MB)", .fromZero = true}};
  return withCurves(frame, sweep, [](const Measurement& point) {
    return Point{tokensOf(point), static_cast<double>(point.scratchBytes) / kMega};
  });
}

Chart gainsChart(const FfnSweep& sweep) {
  Chart chart{.title = "The gain from precision, and that from fusion",
              .x = tokenAxis(sweep),
              .y = {.title = "Times as fast", .fromZero = true}};
  const auto unfused = std::ranges::find(sweep.variants, Kind::Unfused, &FfnVariant::kind);
  if (unfused == sweep.variants.end()) {
    chart.message = "An emulated recipe has no fused form.";
    return chart;
  }
  const Format* format = unfused->format;
  Series precision{.name = "Precision",
                   .remark = ": " + unfused->label() + " over FP32",
                   .style = Style::Curve,
                   .format = format,
                   .leading = true};
  Series fusion{.name = "Fusion", .remark = ": fused over unfused", .style = Style::Curve};
  Series skipping{.name = "Skipping",
                  .remark = ": over fused",
                  .style = Style::Curve,
                  .format = format,
                  .variation = 2};
  for (const Gains& gains : sweep.gains()) {
    const auto tokens = static_cast<double>(gains.tokens);
    precision.add(tokens, gains.precision);
    fusion.add(tokens, gains.fusion);
    if (gains.skipping) {
      skipping.points.push_back({tokens, 1 / (1 - gains.skipping->timeSaved),
                                 fmt::format("{:.0f}% skipped", 100 * gains.skipping->share)});
    }
  }
  chart.series = {precision, fusion};
  if (!skipping.points.empty()) {
    chart.series.push_back(skipping);
  }
  return chart;
}

Chart errorsChart(const FfnSweep& sweep, std::size_t tokens) {
  std::vector<ErrorCurve> curves;
  for (const Measurement& point : sweep.measurements) {
    const Kind kind = sweep.variantOf(point).kind;
    // The unfused block is left out, as it has the same errors as the fused one.
    if (point.tokens == tokens && kind != Kind::Fp32 && kind != Kind::Unfused) {
      Series series = seriesOf(sweep, point.variant, Style::Steps);
      series.remark = ", " + decibelsText(point.errors);
      curves.push_back({series, &point.errorSizes});
    }
  }
  Chart chart = errorHistogramOf(curves);
  chart.title = "The output's errors against FP32, at " + countText(tokens, "token");
  return chart;
}

Chart memoryChart(const FfnSweep& sweep, std::size_t tokens) {
  Chart chart{.title = "Memory at " + countText(tokens, "token"),
              .x = {.title = "Memory (MB)", .fromZero = true},
              .y = {.title = "Variant", .scale = Axis::Scale::Categories}};
  Series weights{.name = "Weights", .style = Style::Bars};
  Series scratch{.name = "Scratch", .style = Style::Bars, .variation = 1};
  for (const Measurement& point : sweep.measurements) {
    if (point.tokens != tokens) {
      continue;
    }
    const FfnVariant& variant = sweep.variantOf(point);
    const auto add = [&](Series& series, std::size_t bytes) {
      series.points.push_back({.x = static_cast<double>(bytes) / kMega,
                               .y = static_cast<double>(chart.y.categories.size()),
                               .format = variant.format});
    };
    add(weights, variant.weightBytes);
    add(scratch, point.scratchBytes);
    chart.y.categories.push_back(variant.label());
    chart.y.remarks.push_back(": " + bytesText(variant.weightBytes) + " + " +
                              bytesText(point.scratchBytes));
  }
  chart.series = {weights, scratch};
  return chart;
}

Chart rooflineChart(const FfnSweep& sweep) {
  const bool cached = std::ranges::any_of(sweep.variants, [&](const FfnVariant& variant) {
    return sweep.roofline.fitsInCache(variant.weightBytes);
  });
  const Chart frame{.title = std::string("This machine's roofline") +
                             (cached ? ", which weights in cache can pass" : ""),
                    .x = logAxis("Operations per byte of weights, input and output"),
                    .y = logAxis("GFLOP/s")};
  Interval reach{kInfinity, 0};
  Chart chart = withCurves(frame, sweep, [&](const Measurement& point) {
    const double intensity = point.flops / point.bytesMoved;
    reach = {std::min(reach.from, intensity / 1.25), std::max(reach.to, intensity * 1.25)};
    return Point{intensity, point.floorMs ? point.flops / point.medianMs / kMega : kNan,
                 countText(point.tokens, "token")};
  });
  const Roofline& roofline = sweep.roofline;
  constexpr std::array kNames{"FP32", "BF16", "INT8", "4-bit"};
  const std::array peaks{roofline.fp32Flops, roofline.bf16Flops, roofline.int8Ops,
                         roofline.int4Ops};
  for (std::size_t index = 0; index < peaks.size(); ++index) {
    const auto products = static_cast<Products>(index);
    const char* name = kNames.at(index);
    const double peak = peaks.at(index);
    const bool isUsed =
        std::ranges::count(sweep.measurements, products, &Measurement::products) > 0;
    if (peak == 0 || (products > Products::Bf16 && !isUsed)) {
      continue;
    }
    Series roof{
        .name = fmt::format("{} roof", name),
        .remark = fmt::format(": {} GB/s, {:.0f} GFLOP/s",
                              significantText(roofline.readBytesPerSecond / kGiga), peak / kGiga),
        .variation = std::array{2, 1, 0, 3}.at(index)};
    const double ridge = std::clamp(peak / roofline.readBytesPerSecond, reach.from, reach.to);
    for (const double intensity : {reach.from, ridge, reach.to}) {
      roof.add(intensity, std::min(peak, intensity * roofline.readBytesPerSecond) / kGiga);
    }
    chart.series.push_back(roof);
  }
  return chart;
}

Chart withoutBackward(Chart chart, const FfnSweep& sweep) {
  chart.message = sweep.backward.empty() ? "Run with the backward pass to measure this." : "";
  return chart;
}

Chart backwardTimeChart(const FfnSweep& sweep) {
  Chart chart{.title = "Time of a forward and backward pass",
              .x = logAxis("Tokens"),
              .y = logAxis("Time (ms)"),
              .whiskerTitle = "90th percentile (ms)"};
  for (const BackwardMeasurement& point : sweep.backward) {
    if (point.tokens == sweep.backward.front().tokens) {
      const auto variation =
          static_cast<int>(std::ranges::count(chart.series, point.format, &Series::format));
      chart.series.push_back({.name = point.label,
                              .style = Style::Curve,
                              .format = point.format,
                              .variation = variation,
                              .shade = variation,
                              .shaded = true});
    }
  }
  for (std::size_t index = 0; index < sweep.backward.size(); ++index) {
    const BackwardMeasurement& point = sweep.backward[index];
    chart.series[index % chart.series.size()].points.push_back(
        {.x = static_cast<double>(point.tokens), .y = point.medianMs, .whisker = point.p90Ms});
  }
  return withoutBackward(chart, sweep);
}

Chart backwardMemoryChart(const FfnSweep& sweep, std::size_t tokens) {
  Chart chart{
      .title = "Measured memory of a forward and backward pass at " + countText(tokens, "token"),
      .x = {.title = "Memory beyond FP32 weights and gradients (MB)", .fromZero = true},
      .y = {.title = "Variant", .scale = Axis::Scale::Categories}};
  Series saved{.name = "Saved activations", .style = Style::Bars};
  Series rest{
      .name = "Narrow weights, and what passes through", .style = Style::Bars, .variation = 1};
  for (const BackwardMeasurement& point : sweep.backward) {
    if (point.tokens == tokens) {
      const auto y = static_cast<double>(chart.y.categories.size());
      saved.points.push_back(
          {.x = static_cast<double>(point.savedBytes) / kMega, .y = y, .format = point.format});
      rest.points.push_back({.x = static_cast<double>(point.peakBytes - point.savedBytes) / kMega,
                             .y = y,
                             .format = point.format});
      chart.y.categories.push_back(point.label);
      chart.y.remarks.push_back(": " + bytesText(point.savedBytes) + " saved");
    }
  }
  chart.series = {saved, rest};
  return withoutBackward(chart, sweep);
}

Chart chartOf(const FfnSweep& sweep, FfnChartKind kind, std::size_t tokens) {
  switch (kind) {
    case FfnChartKind::Speedup:
      return speedupChart(sweep);
    case FfnChartKind::Time:
      return timeChart(sweep);
    case FfnChartKind::Gains:
      return gainsChart(sweep);
    case FfnChartKind::Errors:
      return errorsChart(sweep, tokens);
    case FfnChartKind::Memory:
      return memoryChart(sweep, tokens);
    case FfnChartKind::Scratch:
      return scratchChart(sweep);
    case FfnChartKind::BackwardTime:
      return backwardTimeChart(sweep);
    case FfnChartKind::BackwardMemory:
      return backwardMemoryChart(sweep, tokens);
    case FfnChartKind::Roofline:
      break;
  }
  return rooflineChart(sweep);
}

}  // namespace

Chart ffnChart(const FfnSweep& sweep, FfnChartKind kind, std::size_t tokens) {
  Chart chart = chartOf(sweep, kind, tokens);
  chart.subtitle = sweepTitle(sweep) + " · " + sweep.device;
  return chart;
}

}  // namespace taper
