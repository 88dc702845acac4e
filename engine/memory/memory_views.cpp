#include "engine/memory/memory_views.h"

#include <algorithm>
#include <numeric>

#include "engine/present/cells.h"

namespace taper {
namespace {

constexpr std::array kFfnModeLabels{"fused", "unfused", "recomputed"};

const BatchFootprint& atBatch(const RecipeFootprints& recipe, std::size_t batch) {
  return *std::ranges::find(recipe.atBatches, batch, &BatchFootprint::batch);
}

/// The unit of an axis: GB, or MB for sizes below 2 GB.
struct ByteUnit {
  double bytes;
  const char* name;

  static ByteUnit of(double most) {
    return most >= 2e9 ? ByteUnit{1e9, "GB"} : ByteUnit{1e6, "MB"};
  }
  Axis axis(std::string_view what) const {
    return {.title = fmt::format("{} ({})", what, name), .fromZero = true};
  }
};

Chart totalChart(const MemoryPlan& plan) {
  const ByteUnit unit = ByteUnit::of(plan.capacityBytes);
  Chart chart{
      .title = "Computed memory per device against batch size",
      .x = {.title = "Batch size per replica", .scale = Axis::Scale::Whole, .fromZero = true},
      .y = unit.axis("Memory")};
  for (const RecipeFootprints& recipe : plan.recipes) {
    const auto variation = std::ranges::count(chart.series, recipe.format, &Series::format);
    Series series{.name = recipe.name,
                  .remark = recipe.largestBatch > 0 ? ": fits " + countText(recipe.largestBatch)
                                                    : ": none fits",
                  .style = Series::Style::Curve,
                  .format = recipe.format,
                  .variation = static_cast<int>(variation),
                  .shade = recipeShade(recipe.name),
                  .shaded = true};
    for (const BatchFootprint& point : recipe.curve) {
      series.add(static_cast<double>(point.batch), point.footprint.total() / unit.bytes);
    }
    chart.series.push_back(series);
  }
  Series limit{.name = "Device", .remark = ": " + bytesCell(plan.capacityBytes).text};
  limit.add(0, plan.capacityBytes / unit.bytes);
  limit.add(chart.series.front().points.back().x, plan.capacityBytes / unit.bytes);
  chart.series.push_back(limit);
  return chart;
}

/// A kind of memory, as a table's column and a part of a bar.
struct MemoryKind {
  const char* title;
  const char* meaning;
  double Footprint::* bytes;
};

std::vector<MemoryKind> kindsOf(const MemoryPlan& plan) {
  constexpr MemoryKind kWeights{"Weights", "What the passes read", &Footprint::weights};
  constexpr MemoryKind kTemporary{"Temporary", "What one layer needs besides, at the peak",
                                  &Footprint::working};
  if (plan.infers) {
    return {kWeights,
            {"KV cache", "The keys and values of every token of the batch", &Footprint::cache},
            kTemporary};
  }
  return {kWeights,
          {"Master", "The originals of weights that have a narrow copy", &Footprint::master},
          {"Gradients", "The weights' gradients, as the recipe stores them", &Footprint::gradients},
          {"Optimizer", "Its state, and the histories of scales", &Footprint::optimizer},
          {"Activations", "Saved for the backward pass", &Footprint::activations},
          kTemporary};
}

struct Bar {
  std::string label;
  std::vector<double> parts;
};

Chart stackedBars(std::string title, const std::vector<std::string>& partNames,
                  const std::vector<Bar>& bars) {
  double most = 0;
  for (const Bar& bar : bars) {
    most = std::max(most, std::reduce(bar.parts.begin(), bar.parts.end()));
  }
  const ByteUnit unit = ByteUnit::of(most);
  Chart chart{.title = std::move(title),
              .x = unit.axis("Per device"),
              .y = {.title = "Recipe", .scale = Axis::Scale::Categories}};
  for (const std::string& name : partNames) {
    chart.series.push_back({.name = name,
                            .style = Series::Style::Bars,
                            .variation = static_cast<int>(chart.series.size()),
                            .shaded = true});
  }
  for (const Bar& bar : bars) {
    for (std::size_t part = 0; part < bar.parts.size(); ++part) {
      chart.series[part].points.push_back(
          {bar.parts[part] / unit.bytes, static_cast<double>(chart.y.categories.size())});
    }
    chart.y.categories.push_back(bar.label);
    chart.y.remarks.push_back(": " +
                              bytesCell(std::reduce(bar.parts.begin(), bar.parts.end())).text);
  }
  return chart;
}

Chart barChart(const MemoryPlan& plan, MemoryChartKind kind, std::size_t batch) {
  const std::string at = " at batch size " + countText(batch);
  std::vector<Bar> bars;
  for (const RecipeFootprints& recipe : plan.recipes) {
    const auto& [size, own, byFfnMode] = atBatch(recipe, batch);
    if (kind == MemoryChartKind::Kinds) {
      Bar& bar = bars.emplace_back(Bar{recipe.name});
      for (const MemoryKind& part : kindsOf(plan)) {
        bar.parts.push_back(own.*part.bytes);
      }
    } else if (kind == MemoryChartKind::Exchange) {
      bars.push_back({recipe.name, {own.activationGradientsSent, own.weightGradientsSent}});
    }
    for (const std::size_t mode : {1, 0, 2}) {
      if (kind == MemoryChartKind::Ffn && mode < byFfnMode.size()) {
        bars.push_back({recipe.name + ", " + kFfnModeLabels.at(mode),
                        {byFfnMode[mode].activations, byFfnMode[mode].working}});
      }
    }
  }
  if (kind == MemoryChartKind::Kinds) {
    std::vector<std::string> names;
    std::ranges::transform(kindsOf(plan), std::back_inserter(names), &MemoryKind::title);
    return stackedBars("Computed memory by kind" + at, names, bars);
  }
  if (plan.infers) {
    return {.message = "Inference saves no activations, and sends no gradients."};
  }
  if (kind == MemoryChartKind::Exchange) {
    return stackedBars("Computed gradient bytes sent per step" + at,
                       {"Between shards and stages", "Between replicas"}, bars);
  }
  Chart chart = stackedBars("Computed activations with and without the fused FFN" + at,
                            {"Saved activations", "Temporary"}, bars);
  chart.message = bars.empty() ? "This model has no FFN blocks." : "";
  return chart;
}

}  // namespace

std::string memoryTitle(const MemoryPlan& plan) {
  return plan.model + " · " + plan.placement;
}

Table memoryTable(const MemoryPlan& plan, std::optional<std::size_t> batch) {
  Table table{{{"Recipe", "", false}, {"Batch", "Per replica"}}};
  for (const MemoryKind& kind : kindsOf(plan)) {
    table.columns.push_back({kind.title, kind.meaning});
  }
  table.columns.insert(
      table.columns.end(),
      {{"Total"}, {"Fits", "Whether the total is within one device's memory", false}});
  for (const std::size_t size : plan.batches) {
    for (const RecipeFootprints& recipe : plan.recipes) {
      const Footprint& own = atBatch(recipe, size).footprint;
      if (batch.value_or(size) == size) {
        TableRow& row =
            table.rows.emplace_back(TableRow{{{recipe.name}, countCell(size)}, recipe.format});
        for (const MemoryKind& kind : kindsOf(plan)) {
          row.cells.push_back(bytesCell(own.*kind.bytes));
        }
        row.cells.insert(row.cells.end(),
                         {bytesCell(own.total()), {plan.fits(own) ? "yes" : "no"}});
        row.shade = recipeShade(recipe.name);
      }
    }
  }
  return table;
}

Table limitsTable(const MemoryPlan& plan, std::size_t batch) {
  Table table{{{"Recipe", "", false},
               {"Fewest devices", "How the devices of the headline share the work", false},
               {"Largest batch", "That fits the device, with the model spread as you chose"}}};
  if (!plan.infers) {
    table.columns.push_back(
        {fmt::format("Gradients sent at {}", batch),
         "By each device in each step. Weight gradients are FP32 unless the recipe gives "
         "them a format"});
  }
  for (std::size_t mode = 0; mode < plan.recipes.front().largestByFfnMode.size(); ++mode) {
    table.columns.push_back(
        {fmt::format("Activations, {} (fits)", kFfnModeLabels.at(mode)),
         "The saved activations with the FFN so, and in brackets the largest batch"});
  }
  for (const RecipeFootprints& recipe : plan.recipes) {
    const auto& [size, own, byFfnMode] = atBatch(recipe, batch);
    TableRow row{{{recipe.name},
                  {recipe.fewest ? placementText(recipe.fewest->placement) : "none"},
                  recipe.largestBatch > 0 ? countCell(recipe.largestBatch) : Cell{"none"}},
                 recipe.format};
    if (!plan.infers) {
      row.cells.push_back(bytesCell(own.weightGradientsSent + own.activationGradientsSent));
    }
    for (std::size_t mode = 0; mode < byFfnMode.size(); ++mode) {
      row.cells.push_back(bytesCell(byFfnMode[mode].activations));
      row.cells.back().text += " (" + countText(recipe.largestByFfnMode[mode]) + ")";
    }
    table.rows.push_back(row);
  }
  return table;
}

Chart memoryPlanChart(const MemoryPlan& plan, MemoryChartKind kind, std::size_t batch) {
  Chart chart = kind == MemoryChartKind::Total ? totalChart(plan) : barChart(plan, kind, batch);
  chart.subtitle = memoryTitle(plan);
  return chart;
}

}  // namespace taper
