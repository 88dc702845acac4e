// This file has the commands that take a recording: `taper rerun` and `taper timeline`.

#include <nlohmann/json.hpp>

#include "app/cli/commands.h"
#include "app/cli/outputs.h"
#include "app/cli/terminal.h"
#include "engine/analysis/precision_charts.h"
#include "engine/evaluation/rerun.h"
#include "engine/present/text.h"
#include "engine/recipe/recipe_choices.h"
#include "engine/watch/timeline.h"
#include "engine/watch/timeline_charts.h"
#include "kernels/base/input_error.h"

namespace taper {
namespace {

Chart timelineChartOf(FolderWatch& watch, const Timeline& timeline, const Options& options,
                      Device& device, const Job& job) {
  const auto kind = chartKindOf(options, kTimelineChartNames, TimelineChartKind::Amax);
  if (kind != TimelineChartKind::Precision) {
    return timelineChart(timeline, kind);
  }
  const auto& dumps = timeline.variants.front().analyses;
  if (dumps.empty()) {
    throw InputError("the precision chart needs a dump of " + timeline.tensor);
  }
  return precisionChart(*stepDetailOf(watch, timeline, dumps.rbegin()->first, device, job));
}

}  // namespace

void runRerun(const Options& options, const CommandContext& context) {
  RerunRequest request{options.paths.at(0), options.model.data, options.rerunTo};
  request.recipe = recipeWithChoices(options.recipe.empty() ? "fp32" : options.recipe);
  request.gelu = evaluationFields().with({}, options.fields).gelu;
  const std::shared_ptr<Device> device = openDevice(options);
  const Rerun result = rerun(request, guardOf(options), *device, context.job);
  std::ranges::for_each(result.notes, printNotice);
  if (options.json) {
    printJson({{"input", result.input},
               {"samples", result.samples},
               {"tensors", result.tensors},
               {"device", device->description()}});
    return;
  }
  printLine("Ran " + countText(result.samples, "sample") + " of " + result.input + " in " +
            request.recipe.name + ", on " + device->description());
  printWritten(countText(result.tensors, "tensor") + " of each", request.output, options);
}

void runTimeline(const Options& options, const CommandContext& context) {
  const Path folder = options.paths.at(0);
  FolderWatch watch(folder);
  watch.poll(context.job);
  const WatchOverview overview = watch.overview();
  const std::string pattern = options.tensorPatterns.empty() ? "*" : options.tensorPatterns.front();
  const auto tensor =
      std::ranges::find_if(overview.tensors, std::bind_front(matchesPattern, pattern));
  if (tensor == overview.tensors.end()) {
    refuse(
        folder,
        overview.tensors.empty()
            ? "has no steps" + (overview.notes.empty() ? "" : ". " + overview.notes.front())
            : "has no tensor that matches '" + pattern + "'; one is " + overview.tensors.front());
  }
  const std::shared_ptr<Device> device = openDevice(options);
  const std::vector<Recipe> recipes = recipesOf(options, {"hif8"});
  const Timeline timeline = timelineOf(watch, *tensor, recipes, *device, context.job);
  std::ranges::for_each(overview.notes, printNotice);
  std::ranges::for_each(timeline.failures, printNotice);
  if (overview.pendingFiles > 0) {
    printNotice("left out, as still being written: " + countText(overview.pendingFiles, "file"));
  }
  if (options.json) {
    printJson(toJson(timeline));
  } else {
    printLine(*tensor + ": an amax at " + countText(timeline.steps.size(), "step") +
              ", and these dumps");
    printLine();
    printTable(timelineTable(timeline));
  }
  if (!options.charts.empty()) {
    writeCharts(timelineChartOf(watch, timeline, options, *device, context.job), options, context);
  }
  saveResults([&](const Job&) { return timelineSection(folder, recipes, timeline); }, options,
              context);
}

}  // namespace taper
