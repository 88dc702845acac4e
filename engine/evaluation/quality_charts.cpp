#include "engine/evaluation/quality_charts.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "engine/analysis/layer_grid.h"
#include "engine/evaluation/result_tables.h"
#include "engine/present/text.h"

namespace taper {
namespace {

int variationAmong(const Chart& chart, const Format* format, Series::Style style) {
  return static_cast<int>(std::ranges::count_if(chart.series, [&](const Series& series) {
    return series.format == format && series.style == style;
  }));
}

/// Draws a curve through a family's Pareto frontier in divergence, which is steadier than the loss.
/// The scores come with the cheapest first. The family's other recipes become dots.
void addFamily(Chart& chart, std::span<const RecipeScore* const> scores,
               const std::function<Point(const RecipeScore&)>& pointOf) {
  const std::string& name = scores.front()->family;
  const Format* format = scores.front()->format;
  const int variation = variationAmong(chart, format, Series::Style::Curve) +
                        variationAmong(chart, format, Series::Style::Dots);
  Series best{.name = name,
              .style = Series::Style::Curve,
              .format = format,
              .variation = variation,
              .shade = recipeShade(name),
              .shaded = true,
              .hasErrorBars = true};
  Series beaten = best;
  beaten.style = Series::Style::Dots;
  beaten.name += ", others";
  double least = kInfinity;
  for (const RecipeScore* score : scores) {
    (best.points.empty() || score->quality.rankedDivergence() < least ? best : beaten)
        .points.push_back(pointOf(*score));
    least = std::min(least, score->quality.rankedDivergence());
  }
  best.style = best.points.size() > 1 || !beaten.points.empty() ? best.style : Series::Style::Dots;
  best.leading = true;
  chart.series.push_back(best);
  if (!beaten.points.empty()) {
    chart.series.push_back(beaten);
  }
}

template <class Cost>
void addFamilies(Chart& chart, std::span<const RecipeScore> scores, const Cost& costOf,
                 const std::function<Point(const RecipeScore&)>& pointOf) {
  for (const RecipeScore& first : scores) {
    if (&*std::ranges::find(scores, first.family, &RecipeScore::family) != &first) {
      continue;
    }
    std::vector<const RecipeScore*> family;
    for (const RecipeScore& score : scores) {
      if (score.family == first.family) {
        family.push_back(&score);
      }
    }
    std::ranges::sort(family, {},
                      [&costOf](const RecipeScore* score) { return std::invoke(costOf, *score); });
    addFamily(chart, family, pointOf);
  }
}

/// Limits the y axis, since one ruined recipe would squeeze all the others into a line.
void clipOutliers(Chart& chart, double budget) {
  std::vector<double> costs;
  for (const Series& series : chart.series) {
    for (const Point& point : series.points) {
      costs.push_back(std::isnan(point.y) ? kInfinity : point.y);
    }
  }
  std::ranges::sort(costs);
  const double limit = std::max({4 * costs[costs.size() / 2], 4 * budget, 10.0});
  const auto above = std::ranges::upper_bound(costs, std::min(limit, 1e30));
  if (above != costs.end() && above != costs.begin()) {
    const double top = std::max(*(above - 1), budget);
    const double bottom = std::min(costs.front(), 0.0);
    const double margin = std::max(top - bottom, 0.01) / 12;
    chart.y.range = Interval{bottom - margin, top + margin};
    chart.subtitle += fmt::format("; {} above the axis", countText(costs.end() - above, "recipe"));
  }
}

Point sizePointOf(const RecipeScore& score, bool ofDivergence) {
  const Quality& quality = score.quality;
  Point point{score.size.bitsPerWeight, ofDivergence ? quality.divergence : 100 * quality.cost(),
              score.recipe.name + ", " + bytesText(score.size.bytes)};
  if (const double error = ofDivergence ? quality.divergenceError : 100 * quality.costError;
      error > 0) {
    // A logarithmic axis has no place for zero.
    point.band = {ofDivergence ? std::max(point.y - error, point.y / 10) : point.y - error,
                  point.y + error};
  }
  return point;
}

void addChosen(Chart& chart, Point point) {
  point.band.reset();
  chart.series.push_back({.name = "Chosen", .style = Series::Style::Events, .variation = 2});
  chart.series.back().points.push_back(std::move(point));
}

/// Adds the predicted frontiers, the chosen recipe and the budget to a chart against size.
void addTuning(Chart& chart, const ModelResults& results, bool ofDivergence) {
  const auto& tuning = *results.tuning;
  if (ofDivergence) {
    for (const PredictedFrontier& frontier : tuning.frontiers) {
      chart.series.push_back({.name = frontier.family + ", predicted",
                              .format = frontier.format,
                              .variation = 1,
                              .shade = recipeShade(frontier.family)});
      for (const auto& [bits, divergence] : frontier.points) {
        chart.series.back().add(bits, divergence);
      }
    }
  }
  addChosen(chart, sizePointOf(results.scores.at(tuning.score), ofDivergence));
  if (tuning.bits == 0) {
    const double unit = results.forecasts() ? results.scores[1].quality.referenceLoss : 1;
    const double limit = (ofDivergence ? unit : 100) * tuning.budget;
    chart.series.push_back({.name = "Budget"});
    chart.series.back().add(chart.x.range->from, limit);
    chart.series.back().add(chart.x.range->to, limit);
  }
}

Chart sizeChart(const ModelResults& results, bool ofDivergence) {
  Chart chart{.title = (ofDivergence ? "Divergence" : figureName(results.task)) + " against size",
              .subtitle = resultsTitle(results, results.sample),
              .x = {.title = "Bits per weight of the linear layers"}};
  chart.y = ofDivergence ? divergenceAxis(results.forecasts())
                         : Axis{.title = "Change from FP32 (%)", .fromZero = true};
  const auto pointOf = [&](const RecipeScore& score) { return sizePointOf(score, ofDivergence); };
  if (!results.forecasts()) {
    chart.bandTitle = "error bar";
    chart.subtitle += "; bars: ±1 standard error";
  }
  const auto scores = std::span(results.scores).subspan(1);
  addFamilies(chart, scores, &RecipeScore::sortKey, pointOf);
  if (scores.empty()) {
    chart.message = "Choose a recipe other than FP32.";
    return chart;
  }
  if (!ofDivergence) {
    clipOutliers(chart, results.tuning ? 100 * results.tuning->budget : 0);
  }
  const auto [least, most] =
      std::ranges::minmax(scores, {}, [](const auto& score) { return score.size.bitsPerWeight; });
  chart.x.range = Interval{least.size.bitsPerWeight - 0.5, most.size.bitsPerWeight + 0.5};
  if (results.tuning) {
    addTuning(chart, results, ofDivergence);
  }
  return chart;
}

Chart tradeoffChart(const ModelResults& results) {
  const auto scores = std::span(results.scores).subspan(1);
  if (scores.empty()) {
    return {.message = "Choose a recipe other than FP32."};
  }
  Chart chart{.title = "Divergence against measured speed on " + results.device,
              .subtitle = resultsTitle(results, results.sample),
              .x = {.title = "Speedup over FP32, through the model and its loss", .fromZero = true},
              .y = divergenceAxis(results.forecasts())};
  if (!results.forecasts()) {
    chart.bandTitle = "error bar";
    chart.subtitle += "; bars: ±1 standard error";
  }
  const auto pointOf = [&results](const RecipeScore& score) {
    Point point = sizePointOf(score, true);
    point.x = score.rowsPerSecond / results.scores.front().rowsPerSecond;
    point.note = score.recipe.name + ", " + score.plan;
    return point;
  };
  addFamilies(
      chart, scores, [](const RecipeScore& score) { return -score.rowsPerSecond; }, pointOf);
  if (results.tuning) {
    addChosen(chart, pointOf(results.scores.at(results.tuning->score)));
  }
  return chart;
}

Chart recipeSpeedChart(const ModelResults& results) {
  Chart chart{.title = "Measured speed on " + results.device,
              .subtitle = resultsTitle(results, results.sample),
              .x = {.title = results.rowsTitle() + " per second", .fromZero = true},
              .y = {.title = "Recipe", .scale = Axis::Scale::Categories}};
  Series bars{.name = "Model and loss", .style = Series::Style::Bars};
  for (const RecipeScore& score : results.scores) {
    bars.points.push_back({.x = score.rowsPerSecond,
                           .y = static_cast<double>(bars.points.size()),
                           .note = score.plan,
                           .format = score.format});
    chart.y.categories.push_back(score.recipe.name);
    chart.y.remarks.push_back(
        fmt::format(": {:.2f}×", score.rowsPerSecond / results.scores.front().rowsPerSecond));
  }
  chart.series.push_back(bars);
  return chart;
}

Chart forecastChart(const ModelResults& results) {
  if (!results.plotted) {
    return {.message = "These results have no forecast to show."};
  }
  const PlottedSeries& plotted = *results.plotted;
  const std::size_t past = plotted.values.size() - plotted.horizon;
  const auto rowAt = [&](std::size_t index) {
    return static_cast<double>(plotted.firstRow + index);
  };
  Chart chart{.title = "Forecast of " + plotted.column,
              .subtitle = resultsTitle(results, "the first window"),
              .x = {.title = "Row"},
              .y = {.title = plotted.column}};
  chart.series.push_back({.name = "Actual", .shaded = true});
  for (std::size_t index = past - std::min(past, plotted.horizon); index < plotted.values.size();
       ++index) {
    chart.series.back().add(rowAt(index), plotted.values[index]);
  }
  for (const RecipeScore& score : results.scores) {
    const bool isReference = &score == results.scores.data();
    if (results.tuning && !isReference && &score != &results.scores[results.tuning->score]) {
      continue;
    }
    Series line{.name = score.recipe.name,
                .format = score.format,
                .variation = variationAmong(chart, score.format, Series::Style::Line),
                .shade = recipeShade(score.family),
                .leading = isReference};
    for (std::size_t step = 0; step < score.forecast.size(); ++step) {
      line.add(rowAt(past + step), score.forecast[step] * plotted.deviation + plotted.mean);
    }
    chart.series.push_back(line);
  }
  return chart;
}

/// Shortens a long name by dropping its inner words, as in "backbone…0.1.patch_mixer.mlp.fc1".
std::string shortLayerName(const std::string& name) {
  constexpr std::size_t kLongest = 44;
  constexpr std::size_t kKeptAtEnd = 3;
  const std::vector<std::string> parts = splitList(name, ".");
  if (name.size() <= kLongest || parts.size() <= kKeptAtEnd + 1) {
    return name;
  }
  std::string text = parts.front() + "…";
  for (std::size_t index = 1; index < parts.size(); ++index) {
    if (index + kKeptAtEnd >= parts.size() || parseNumber<std::size_t>(parts[index])) {
      text += parts[index] + (index + 1 < parts.size() ? "." : "");
    }
  }
  return text;
}

Chart sensitivityChart(const ModelResults& results, bool ranked) {
  constexpr std::size_t kMostRanked = 12;
  constexpr double kNegligible = 1e-11;
  const Sensitivity& sensitivity = *results.sensitivity;
  const std::vector<std::size_t> ranking = sensitivity.ranking();
  const std::size_t count = ranked ? std::min(ranking.size(), kMostRanked) : ranking.size();
  Chart chart{.title = ranked ? fmt::format("The {} of {} that cost most in {}", count,
                                            countText(ranking.size(), "layer"), sensitivity.recipe)
                              : "What each layer costs in " + sensitivity.recipe,
              .subtitle = resultsTitle(results, sensitivity.sample)};
  chart.subtitle += sensitivity.isEstimated() ? "; estimated from gradients" : "";
  const Axis axis = divergenceAxis(results.forecasts());
  chart.x =
      ranked ? axis : Axis{"Linear layers, in the order in which they run", Axis::Scale::Whole};
  chart.y = ranked ? Axis{"Layer", Axis::Scale::Categories} : axis;
  Series alone{.name = "Quantized alone",
               .style = Series::Style::Dots,
               .format = sensitivity.format,
               .leading = true};
  Series without{.name = "Left out alone",
                 .style = Series::Style::Dots,
                 .format = sensitivity.format,
                 .variation = 1};
  Series whole{.name = "All quantized"};
  for (std::size_t place = 0; place < count; ++place) {
    const std::size_t index = ranked ? ranking[place] : place;
    const LayerSensitivity& layer = sensitivity.layers[index];
    const auto pointAt = [&](double divergence) {
      const auto position = static_cast<double>(place);
      return ranked ? Point{divergence, position, "", index}
                    : Point{position + 1, divergence, layer.name, index};
    };
    alone.points.push_back(pointAt(layer.alone.divergence));
    whole.points.push_back(pointAt(sensitivity.whole.divergence));
    if (layer.without && !layer.harm) {
      without.points.push_back(pointAt(layer.without->divergence));
    }
    if (ranked) {
      chart.y.categories.push_back(shortLayerName(layer.name));
    }
  }
  // A layer in FP32 would stretch the axis over many empty decades.
  const std::size_t negligible = std::erase_if(
      alone.points, [&](const Point& point) { return (ranked ? point.x : point.y) < kNegligible; });
  if (negligible > 0) {
    chart.subtitle += fmt::format("; {} below the axis", countText(negligible, "layer"));
  }
  chart.series = {whole, alone, without};
  std::erase_if(chart.series, [](const Series& series) { return series.points.empty(); });
  return chart;
}

Chart sensitivityMap(const ModelResults& results) {
  const Sensitivity& sensitivity = *results.sensitivity;
  std::vector<std::string> names(sensitivity.layers.size());
  std::ranges::transform(sensitivity.layers, names.begin(), &LayerSensitivity::name);
  const LayerGrid grid(names);
  std::vector<float> harms(grid.size());
  for (std::size_t cell = 0; cell < grid.size(); ++cell) {
    for (const std::size_t layer : grid.membersOf(cell)) {
      harms[cell] += static_cast<float>(sensitivity.layers[layer].alone.rankedDivergence());
    }
  }
  Chart chart = grid.chartOf(results.forecasts() ? "Deviation" : "KL", harms);
  chart.title = "Where " + sensitivity.recipe + " does its harm";
  chart.subtitle = resultsTitle(results, sensitivity.sample) +
                   (sensitivity.isEstimated() ? "; estimated from gradients" : "");
  return chart;
}

}  // namespace

Axis divergenceAxis(bool forecasts) {
  return {.title = forecasts ? "Squared deviation" : "KL from FP32 (nats)",
          .scale = Axis::Scale::Log2,
          .inDecades = true};
}

Chart qualityChart(const ModelResults& results, QualityChartKind kind) {
  using enum QualityChartKind;
  if (showsSensitivity(kind)) {
    if (!results.sensitivity) {
      return {.message = "No layer has been tried yet."};
    }
    return kind == Map ? sensitivityMap(results) : sensitivityChart(results, kind == Ranking);
  }
  if (results.scores.empty()) {
    return {.message = "No recipe has been evaluated yet."};
  }
  if (kind == Speed || kind == Tradeoff) {
    return kind == Speed ? recipeSpeedChart(results) : tradeoffChart(results);
  }
  if (kind == Frontier && !results.scores.front().quality.hasLabels()) {
    return {.message = "The data has no labels, so there is only the divergence to show."};
  }
  return kind == Forecast ? forecastChart(results) : sizeChart(results, kind == Divergence);
}

}  // namespace taper
