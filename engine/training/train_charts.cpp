#include "engine/training/train_charts.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/core.h>

#include "engine/present/text.h"
#include "engine/training/train_tables.h"
#include "kernels/statistics/value_range.h"

namespace taper {
namespace {

using Style = Series::Style;
/// Computes a figure over some steps, all of which the run has taken.
using StepFigure = std::function<double(const RunRecord&, IndexRange steps)>;

std::size_t stepsPerPoint(const TrainingRecord& training) {
  return divideRoundingUp(training.settings.steps, 100);
}

/// Adds a point at the mean of the finite values, with a band if there are several.
void addMean(Series& series, double x, const std::vector<double>& values) {
  ValueRange range;
  double sum = 0;
  std::size_t count = 0;
  for (const double value : values) {
    if (std::isfinite(value)) {
      range.include(value);
      sum += value;
      ++count;
    }
  }
  if (count > 0) {
    series.add(x, sum / static_cast<double>(count));
    series.points.back().band =
        values.size() > 1 ? std::optional(Interval{range.min, range.max}) : std::nullopt;
  }
}

Chart overSteps(const TrainingRecord& training, std::string title, Axis y, std::size_t stride,
                const StepFigure& figure) {
  Chart chart{.title = std::move(title), .x = stepAxis(training), .y = std::move(y)};
  chart.bandTitle = training.seedCount() > 1 ? "seeds" : "";
  for (std::size_t recipe = 0; recipe < training.recipes.size(); ++recipe) {
    Series& series = chart.series.emplace_back(recipeSeries(training, recipe, Style::Line));
    const std::span<const RunRecord> runs = training.runsOf(recipe);
    std::size_t end = 0;
    for (const RunRecord& run : runs) {
      end = std::max(end, run.steps.size());
    }
    IndexRange{0, end}.forEachPiece(stride, [&](IndexRange steps) {
      std::vector<double> values;
      for (const RunRecord& run : runs) {
        const IndexRange taken{steps.begin, std::min(steps.end, run.steps.size())};
        values.push_back(taken.end > taken.begin ? figure(run, taken) : kNan);
      }
      addMean(series, static_cast<double>(steps.begin + steps.end - 1) / 2, values);
    });
    // A line needs two points.
    series.style = series.points.size() == 1 ? Style::Curve : Style::Line;
  }
  return chart;
}

double medianOf(const RunRecord& run, IndexRange steps, float StepRecord::* figure) {
  std::vector<double> values;
  for (const StepRecord& step : std::span(run.steps).subspan(steps.begin, steps.size())) {
    if (std::isfinite(step.*figure)) {
      values.push_back(step.*figure);
    }
  }
  return values.empty() ? kNan : quantile(values, 0.5);
}

/// Takes the greatest gradient norm, since a median would hide a spike.
double greatestNormOf(const RunRecord& run, IndexRange steps) {
  double greatest = kNan;
  for (const StepRecord& step : std::span(run.steps).subspan(steps.begin, steps.size())) {
    greatest = std::isfinite(step.gradientNorm) ? std::fmax(greatest, step.gradientNorm) : greatest;
  }
  return greatest;
}

/// Puts each recipe's marks on its curve.
Chart withMarks(Chart chart, const TrainingRecord& training) {
  constexpr std::array kNames{"Skipped step", "Protection", "Change", "Spike", "Stopped"};
  constexpr std::size_t kMostOfAKind = 2000;
  std::map<Mark::Kind, Series> marks;
  for (const RunRecord& run : training.runs) {
    const std::vector<Point>& curve = chart.series[run.recipe].points;
    for (const Mark& mark : run.marks) {
      const auto step = static_cast<double>(mark.step);
      const auto next = std::ranges::lower_bound(curve, step, {}, &Point::x);
      if (curve.empty() || marks[mark.kind].points.size() == kMostOfAKind) {
        continue;
      }
      const Point& after = next == curve.end() ? curve.back() : *next;
      const Point& before = next == curve.begin() ? after : *std::prev(next);
      const double share = after.x > before.x ? (step - before.x) / (after.x - before.x) : 0;
      marks[mark.kind].points.push_back({step, std::lerp(before.y, after.y, share),
                                         training.recipes[run.recipe].name + ": " + mark.text});
    }
  }
  for (auto& [kind, series] : marks) {
    series.name = kNames.at(static_cast<std::size_t>(kind));
    series.style = Style::Events;
    series.variation = static_cast<int>(kind);
    chart.series.push_back(std::move(series));
  }
  return chart;
}

/// Except for the transformer, the axis is logarithmic, as a loss can fall by orders of magnitude.
Axis lossAxis(const TrainingRecord& training) {
  const bool linear = training.settings.model == ModelKind::Transformer;
  return {.title = training.task.loss,
          .scale = linear ? Axis::Scale::Linear : Axis::Scale::Log2,
          .plainLabels = true};
}

Chart lossChart(const TrainingRecord& training) {
  const std::size_t stride = stepsPerPoint(training);
  const std::string title =
      stride > 1 ? fmt::format("Training loss, in means of {} steps", stride) : "Training loss";
  return withMarks(overSteps(training, title, lossAxis(training), stride,
                             [](const RunRecord& run, IndexRange steps) {
                               return run.meanLoss(steps.end, steps.size());
                             }),
                   training);
}

Chart validationChart(const TrainingRecord& training) {
  Chart chart{.title = std::string("Loss in FP32 on a fixed part of the held-out data") +
                       (training.settings.ema > 0 ? ", with averaged weights" : ""),
              .x = stepAxis(training),
              .y = lossAxis(training)};
  chart.bandTitle = training.seedCount() > 1 ? "seeds" : "";
  for (std::size_t recipe = 0; recipe < training.recipes.size(); ++recipe) {
    std::map<float, std::vector<double>> byStep;
    for (const RunRecord& run : training.runsOf(recipe)) {
      for (const Validation& validation : run.validations) {
        byStep[validation.step].push_back(validation.loss);
      }
    }
    Series& series = chart.series.emplace_back(recipeSeries(training, recipe, Style::Curve));
    for (const auto& [step, losses] : byStep) {
      addMean(series, step, losses);
    }
  }
  if (std::ranges::all_of(chart.series,
                          [](const Series& series) { return series.points.empty(); })) {
    chart.message = "No run has been validated yet.";
  }
  return chart;
}

Chart speedupChart(const TrainingRecord& training) {
  Chart chart = overSteps(training, "Speedup of a step over FP32",
                          {.title = "Times as fast", .fromZero = true}, 2 * stepsPerPoint(training),
                          [&](const RunRecord& run, IndexRange steps) -> double {
                            const RunRecord* other = training.referenceOf(run);
                            if (other == nullptr || other->steps.size() < steps.end) {
                              return kNan;
                            }
                            return medianOf(*other, steps, &StepRecord::milliseconds) /
                                   medianOf(run, steps, &StepRecord::milliseconds);
                          });
  chart.message = training.reference() ? "" : "Train fp32 beside the others to measure this.";
  return chart;
}

Chart measuredMemoryChart(const TrainingRecord& training) {
  Chart chart{.title = "Measured memory at the peak of a step",
              .x = {.title = "Memory (MB)", .fromZero = true},
              .y = {.title = "Recipe", .scale = Axis::Scale::Categories}};
  for (const char* name : {"Saved activations", "Weights, gradients and optimizer", "Temporary"}) {
    chart.series.push_back(
        {.name = name, .style = Style::Bars, .variation = static_cast<int>(chart.series.size())});
  }
  for (std::size_t recipe = 0; recipe < training.recipes.size(); ++recipe) {
    const MeasuredMemory& memory = training.runsOf(recipe).front().memory;
    const std::size_t saved = memory.savedActivations();
    const std::size_t lasting = std::reduce(memory.byUse.begin(), memory.byUse.end()) - saved;
    const std::array parts{saved, lasting, memory.peak - std::min(memory.peak, saved + lasting)};
    for (std::size_t part = 0; part < parts.size(); ++part) {
      chart.series[part].points.push_back({.x = static_cast<double>(parts.at(part)) / 1e6,
                                           .y = static_cast<double>(recipe),
                                           .format = training.recipes[recipe].format});
    }
    chart.y.categories.push_back(training.recipes[recipe].name);
    chart.y.remarks.push_back(": " + bytesText(memory.peak));
  }
  return chart;
}

Chart runChart(const TrainingRecord& training, TrainChartKind kind) {
  const auto median = [](float StepRecord::* figure) {
    return
        [figure](const RunRecord& run, IndexRange steps) { return medianOf(run, steps, figure); };
  };
  const std::size_t stride = stepsPerPoint(training);
  const std::size_t fine = divideRoundingUp(training.settings.steps, 1000);
  switch (kind) {
    case TrainChartKind::Loss:
      return lossChart(training);
    case TrainChartKind::Validation:
      return validationChart(training);
    case TrainChartKind::GradientNorm:
      return withMarks(
          overSteps(
              training,
              stride > 1
                  ? fmt::format(
                        "Norm of all gradients before clipping, the greatest of each {} steps",
                        stride)
                  : "Norm of all gradients before clipping",
              {.title = "Norm", .scale = Axis::Scale::Log2}, stride, greatestNormOf),
          training);
    case TrainChartKind::LossScale:
      return withMarks(
          overSteps(training, "Loss scale", {.title = "Scale", .scale = Axis::Scale::Log2}, fine,
                    median(&StepRecord::lossScale)),
          training);
    case TrainChartKind::Time:
      return overSteps(training, "Median time of a step", {.title = "Time (ms)", .fromZero = true},
                       2 * stride, median(&StepRecord::milliseconds));
    case TrainChartKind::Speedup:
      return speedupChart(training);
    default:
      return measuredMemoryChart(training);
  }
}

}  // namespace

Series recipeSeries(const TrainingRecord& training, std::size_t recipe, Series::Style style) {
  const RecipeRecord& own = training.recipes[recipe];
  const auto earlier = std::span(training.recipes).first(recipe);
  return {
      .name = own.name,
      .style = style,
      .format = own.format,
      .variation = static_cast<int>(std::ranges::count(earlier, own.format, &RecipeRecord::format)),
      .shade = recipeShade(own.name),
      .shaded = true};
}

Axis stepAxis(const TrainingRecord& training) {
  const auto steps = static_cast<double>(training.settings.steps);
  return {
      .title = "Step", .scale = Axis::Scale::Whole, .range = Interval{-0.01 * steps, 1.01 * steps}};
}

Chart trainChart(const TrainingRecord& training, TrainChartKind kind, const std::string& tensors) {
  const bool ofSites = kind >= TrainChartKind::Scales;
  Chart chart = ofSites ? siteChart(training, kind, tensors) : runChart(training, kind);
  chart.subtitle = trainingTitle(training);
  if (training.seedCount() > 1 && kind != TrainChartKind::Memory) {
    chart.subtitle += ofSites ? fmt::format(" · seed {}", training.runs.front().seed)
                              : fmt::format(" · mean and range of {} seeds", training.seedCount());
  }
  if (kind == TrainChartKind::Time || kind == TrainChartKind::Speedup) {
    chart.subtitle += " · " + training.device;
  }
  return chart;
}

}  // namespace taper
