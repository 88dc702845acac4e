#include "engine/analysis/replay.h"

#include <algorithm>

#include <fmt/core.h>

#include "datasets/conventions/dump_series.h"
#include "engine/present/text.h"

namespace taper {
namespace {

/// There is a limit because each scale remembers up to a thousand amaxes.
constexpr std::size_t kMostReplayedScales = std::size_t{1} << 20;

std::string whyNotReplayed(const Dataset& dataset, const std::vector<SeriesEntry>& series,
                           const Quantization& quantization, const ScalePolicy& policy) {
  if (series.size() < 2) {
    return "Open a folder of dumps named by step, such as step-100.npz, to replay their scaling.";
  }
  const ScaleKind kind = quantization.format->scaleKind;
  if (policy.rule.kind == AmaxRule::Kind::Fixed || quantization.clip.kind != Clip::Kind::Amax ||
      kind == ScaleKind::Nv || kind == ScaleKind::Hif4) {
    return "A replay needs scales that follow the amax, in one level.";
  }
  const Shape& shape = dataset.tensors[series.front().tensor].shape;
  const TileGrid grid = gridFor(shape, quantization);
  for (const SeriesEntry& entry : series) {
    const Tensor& tensor = dataset.tensors[entry.tensor];
    if (tensor.count() == 0) {
      return fmt::format("At step {} this tensor is empty.", entry.step);
    }
    if (tensor.shape != shape &&
        std::max(grid.tileCount(), gridFor(tensor.shape, quantization).tileCount()) > 1) {
      return fmt::format("At step {} this tensor has another shape, so scale it per tensor.",
                         entry.step);
    }
  }
  return grid.tileCount() > kMostReplayedScales ? "A replay takes a million scales at most." : "";
}

std::string gapsIn(const std::vector<SeriesEntry>& series) {
  const std::string missing = missingSteps(series);
  const std::size_t spacing = stepSpacing(series);
  std::string text = missing.empty() ? "" : "Missing steps: " + missing;
  if (spacing > 1) {
    text += fmt::format("{}Dumps are {} steps apart", text.empty() ? "" : ". ", spacing);
  }
  return text.empty() ? text : text + ", so histories see only these";
}

std::vector<ScalePolicy> policiesFor(Settings settings, const Quantization& quantization) {
  std::vector<ScalePolicy> policies{scalePolicyOf(settings, quantization)};
  for (const char* name : {"current", "delayed", "momentum", "periodic"}) {
    settingFields().named("timing").set(settings, name);
    if (settings.timing->kind != policies.front().timing.kind) {
      policies.push_back(scalePolicyOf(settings, quantization));
    }
  }
  return policies;
}

Chart replayChart(const Replay& replay, const std::string& what, Axis y,
                  const std::function<Point(const Replay::Policy&, std::size_t)>& pointAt) {
  if (!replay.whyNot.empty()) {
    return {.message = replay.whyNot};
  }
  Chart chart{.title = what + " of " + replay.tensor + ", replayed",
              .subtitle = (replay.gaps.empty() ? "" : replay.gaps + " · ") +
                          replay.quantization.description(),
              .x = {.title = "Step", .scale = Axis::Scale::Whole},
              .y = std::move(y)};
  for (const Replay::Policy& policy : replay.policies) {
    Series series{.name = policy.name,
                  .style = Series::Style::Curve,
                  .format = replay.quantization.format,
                  .variation = static_cast<int>(chart.series.size()),
                  .shade = static_cast<int>(chart.series.size()),
                  .leading = chart.series.empty(),
                  .shaded = true};
    for (std::size_t dump = 0; dump < replay.steps.size(); ++dump) {
      series.points.push_back(pointAt(policy, dump));
      series.points.back().x = static_cast<double>(replay.steps[dump]);
    }
    chart.series.push_back(series);
  }
  return chart;
}

}  // namespace

Replay replayOf(Workspace& workspace, std::size_t tensor, const Recipe& recipe, const Job& job) {
  const Dataset& dataset = workspace.dataset();
  const Tensor& own = dataset.tensors[tensor];
  const std::vector<SeriesEntry> series = seriesOf(dataset, tensor);
  const Quantization quantization = recipe.quantizationFor(own);
  std::vector<ScalePolicy> policies = policiesFor(recipe.settingsFor(own), quantization);
  Replay replay{own.name, whyNotReplayed(dataset, series, quantization, policies.front()),
                quantization};
  if (!replay.whyNot.empty()) {
    return replay;
  }
  replay.tensor.erase(0, own.name.rfind('/') + 1);
  replay.gaps = gapsIn(series);
  std::vector<std::vector<float>> memories(policies.size());
  const std::size_t spacing = stepSpacing(series);
  for (ScalePolicy& policy : policies) {
    replay.policies.push_back({timingText(policy.timing)});
    // Histories and periods are counted in dumps, and none can be longer than the series.
    policy.timing.length = std::min(divideRoundingUp(policy.timing.length, spacing), series.size());
  }

  const Codec codec(*quantization.format, quantization.rule);
  for (std::uint32_t dump = 0; dump < series.size(); ++dump) {
    job.report(static_cast<double>(dump) / static_cast<double>(series.size()));
    const TensorHandle handle = workspace[series[dump].tensor];
    const ValueSource source = handle.data(job.quiet()).values();
    const TileGrid grid = gridFor(handle.tensor().shape, quantization);
    const std::vector<float> maxima =
        handle.device().tileMaxima(source, source.all(), grid, job.quiet());
    replay.steps.push_back(series[dump].step);
    for (std::size_t index = 0; index < policies.size(); ++index) {
      const std::size_t size = policies[index].timing.memorySize();
      memories[index].resize(maxima.size() * size);
      ScaleTable table{.grid = grid};
      float least = kInfinity;
      for (std::size_t tile = 0; tile < maxima.size(); ++tile) {
        const float scale = policies[index].next(
            maxima[tile], {dump, dump}, std::span(memories[index]).subspan(tile * size, size));
        table.words.push_back(bitsOf(scale));
        least = std::min(least, scale);
      }
      replay.policies[index].scales.push_back(least);
      replay.policies[index].errors.push_back(
          handle.device().quantize(source, source.all(), codec, table, {}, job.quiet()).sums);
    }
  }
  return replay;
}

Chart replayScalesChart(const Replay& replay) {
  return replayChart(replay, "Scale", {.title = "Least scale", .scale = Axis::Scale::Log2},
                     [](const Replay::Policy& policy, std::size_t dump) {
                       return Point{.y = policy.scales[dump]};
                     });
}

Chart replayErrorsChart(const Replay& replay) {
  return replayChart(replay, "SQNR", {.title = "SQNR (dB)"},
                     [](const Replay::Policy& policy, std::size_t dump) {
                       const ErrorSums& errors = policy.errors[dump];
                       return Point{.y = errors.sqnrDb(),
                                    .note = fmt::format("underflow {}, overflow {}",
                                                        shareText(errors.underflow, errors.count),
                                                        shareText(errors.overflow, errors.count))};
                     });
}

}  // namespace taper
