#include "engine/analysis/model_charts.h"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/format.h>

#include "datasets/io/natural_order.h"
#include "engine/analysis/layer_grid.h"
#include "engine/present/text.h"

namespace taper {
namespace {

Chart modelChart(const ModelAnalysis& model, std::string title) {
  Chart chart{.title = std::move(title),
              .subtitle = model.title + " · " + model.variants.front().description};
  const bool pending = std::ranges::any_of(
      model.rows, [](const ModelRow& row) { return row.analyses.empty() && row.failure.empty(); });
  chart.subtitle += pending ? " · not all scanned" : "";
  chart.subtitle += model.isExact() ? "" : " · ≈ estimates";
  if (model.ranking.empty()) {
    chart.message = pending ? "No tensor is scanned yet." : "There is no tensor to show.";
    if (!pending && !model.rows.empty() && !model.rows.front().failure.empty()) {
      chart.message = "This recipe needs the values. " + model.rows.front().failure;
    }
  }
  for (const Variant& variant : model.variants) {
    chart.series.push_back({.name = variant.label,
                            .style = Series::Style::Dots,
                            .format = variant.format,
                            .leading = chart.series.empty()});
  }
  return chart;
}

/// Returns a decibel axis for the first `count` tensors of the ranking. A nearly lossless result,
/// far above the usual ones, is left off the axis so that it does not squash them.
Axis sqnrAxis(const ModelAnalysis& model, std::size_t count) {
  constexpr double kFar = 30;
  std::vector<double> figures;
  double usual = -kInfinity;
  for (std::size_t variant = 0; variant < model.variants.size(); ++variant) {
    std::vector<double> own;
    for (const std::size_t row : std::span(model.ranking).first(count)) {
      own.push_back(model.rows[row].analyses[variant].errors.sqnrDb());
    }
    std::erase_if(own, [](double figure) { return !std::isfinite(figure); });
    std::ranges::sort(own);
    usual = own.empty() ? usual : std::max(usual, own[(own.size() - 1) / 2]);
    figures.insert(figures.end(), own.begin(), own.end());
  }
  Axis axis{.title = "SQNR (dB, higher is better)"};
  if (std::erase_if(figures, [&](double figure) { return figure > usual + kFar; }) > 0) {
    const auto [least, most] = std::ranges::minmax(figures);
    const double margin = 0.5 + 0.05 * (most - least);
    axis.range = {least - margin, most + margin};
  }
  return axis;
}

/// Returns a word for a result that has no place on the axis, or else an empty string.
std::string offScaleWord(const ErrorSums& errors, const Axis& axis) {
  if (!std::isfinite(errors.sqnrDb())) {
    return sqnrText(errors);
  }
  return axis.range && errors.sqnrDb() > axis.range->to ? "off the axis" : "";
}

/// Returns " (lossless)", or " (lossless: HiF8, E4M3)" if that holds for only some of the formats.
std::string offScaleRemark(const ModelAnalysis& model, const ModelRow& row, const Axis& axis) {
  std::map<std::string, std::vector<std::string>> labels;
  for (std::size_t variant = 0; variant < row.analyses.size(); ++variant) {
    labels[offScaleWord(row.analyses[variant].errors, axis)].push_back(
        model.variants[variant].label);
  }
  std::string remark;
  for (const auto& [word, formats] : labels) {
    if (!word.empty()) {
      remark += labels.size() == 1 ? " (" + word + ")"
                                   : fmt::format(" ({}: {})", word, fmt::join(formats, ", "));
    }
  }
  return remark;
}

}  // namespace

Chart worstTensorsChart(const ModelAnalysis& model, std::size_t count) {
  count = std::min(count, model.ranking.size());
  const std::string& label = model.variants.front().label;
  Chart chart =
      modelChart(model, count < model.ranking.size()
                            ? fmt::format("The {} of {} that suffer most in {}", count,
                                          countText(model.ranking.size(), "tensor"), label)
                            : "Tensors by their error in " + label + ", worst first");
  chart.x = sqnrAxis(model, count);
  chart.y = {.title = "Tensor", .scale = Axis::Scale::Categories};
  for (std::size_t place = 0; place < count; ++place) {
    const ModelRow& row = model.rows[model.ranking[place]];
    chart.y.categories.push_back(row.name);
    chart.y.remarks.push_back(offScaleRemark(model, row, chart.x));
    for (std::size_t variant = 0; variant < row.analyses.size(); ++variant) {
      chart.series[variant].points.push_back({.x = row.analyses[variant].errors.sqnrDb(),
                                              .y = static_cast<double>(place),
                                              .tensor = row.tensor});
    }
  }
  return chart;
}

Chart tensorMapChart(const ModelAnalysis& model, TensorFigure figure) {
  const Chart heading = modelChart(model, "The map of " + model.variants.front().label);
  if (model.ranking.empty()) {
    return {.title = heading.title, .subtitle = heading.subtitle, .message = heading.message};
  }
  std::vector<std::size_t> rows = model.ranking;
  std::ranges::sort(rows, naturalLess,
                    [&model](std::size_t row) -> std::string_view { return model.rows[row].name; });
  std::vector<std::string> names(rows.size());
  std::ranges::transform(rows, names.begin(),
                         [&](std::size_t row) { return model.rows[row].name; });
  const LayerGrid grid(names);

  const auto figureOf = [&](std::size_t member) {
    const Analysis& own = model.rows[rows[member]].analyses.front();
    const double share = 100 * static_cast<double>(own.errors.underflow) /
                         static_cast<double>(std::max<std::uint64_t>(own.errors.count, 1));
    const double sqnr = own.errors.noise == 0 ? kInfinity : own.errors.sqnrDb();
    return std::array{sqnr, share, double{own.amax}}.at(static_cast<std::size_t>(figure));
  };
  const double sign = figure == TensorFigure::Sqnr ? -1 : 1;
  std::vector<float> values(grid.size());
  std::vector<std::size_t> tensors(grid.size());
  for (std::size_t cell = 0; cell < grid.size(); ++cell) {
    if (!grid.membersOf(cell).empty()) {
      const std::size_t worst = std::ranges::max(
          grid.membersOf(cell), {}, [&](std::size_t member) { return sign * figureOf(member); });
      values[cell] = static_cast<float>(figureOf(worst));
      tensors[cell] = model.rows[rows[worst]].tensor;
    }
  }
  Chart chart = grid.chartOf(kTensorFigureLabels.at(static_cast<std::size_t>(figure)), values);
  chart.title = heading.title;
  chart.subtitle = heading.subtitle;
  chart.cells->tensors = tensors;
  if (figure == TensorFigure::Sqnr) {
    shadeAsDecibels(*chart.cells);
  }
  return chart;
}

Chart rankingChart(const ModelAnalysis& model) {
  Chart chart = modelChart(model, "SQNR of every tensor");
  chart.x = {.title = "Tensors, worst in " + model.variants.front().label + " first",
             .scale = Axis::Scale::Whole};
  chart.y = sqnrAxis(model, model.ranking.size());
  for (std::size_t variant = 0; variant < chart.series.size(); ++variant) {
    Series& series = chart.series[variant];
    std::map<std::string, std::size_t> offScale;
    for (const std::size_t index : model.ranking) {
      const ModelRow& row = model.rows[index];
      const ErrorSums& errors = row.analyses[variant].errors;
      series.points.push_back(
          {static_cast<double>(series.points.size() + 1), errors.sqnrDb(), row.name, row.tensor});
      ++offScale[offScaleWord(errors, chart.y)];
    }
    offScale.erase("");
    for (const auto& [word, count] : offScale) {
      series.remark += fmt::format(", {} {}", count, word);
    }
  }
  return chart;
}

Chart modelScalesChart(const ModelAnalysis& model, std::optional<std::size_t> marked) {
  Chart chart = modelChart(model, "Scale factor of each tensor");
  chart.x = {.title = "Tensors in order of name", .scale = Axis::Scale::Whole};
  chart.y = {.title = "Scale factor", .scale = Axis::Scale::Log2};
  std::vector<std::size_t> order = model.ranking;
  std::ranges::sort(order, naturalLess,
                    [&](std::size_t row) -> std::string_view { return model.rows[row].name; });
  Series mark{.style = Series::Style::Mark};
  for (std::size_t place = 0; place < order.size(); ++place) {
    const ModelRow& row = model.rows[order[place]];
    for (std::size_t variant = 0; variant < row.analyses.size(); ++variant) {
      if (const std::optional<float> scale = row.analyses[variant].scale) {
        const Point point{static_cast<double>(place + 1), *scale, row.name, row.tensor};
        chart.series[variant].points.push_back(point);
        if (row.tensor == marked) {
          mark.name = row.name;
          mark.points.push_back(point);
        }
      }
    }
  }
  chart.series.push_back(std::move(mark));
  std::erase_if(chart.series, [](const Series& series) { return series.points.empty(); });
  if (chart.series.empty() && chart.message.empty()) {
    chart.message = "Each tensor has many scales. Select one to see them.";
  }
  return chart;
}

}  // namespace taper
