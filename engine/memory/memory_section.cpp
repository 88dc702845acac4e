
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "engine/memory/memory_views.h"
#include "engine/present/cells.h"
#include "engine/study/command_text.h"

namespace taper {

namespace {

std::string needsText(const MemoryPlan& plan) {
  std::vector<std::string> totals;
  totals.reserve(plan.recipes.size());
  for (const RecipeFootprints& recipe : plan.recipes) {
    totals.push_back(bytesCell(recipe.atBatches.back().footprint.total()).text + " under " +
                     recipe.name);
  }
  return fmt::format("With {}, each device needs {}, at a batch of {}.", plan.placement,
                     listText(totals), countText(plan.batches.back()));
}

}  // namespace

std::string memoryHeadline(const MemoryPlan& plan) {
  std::vector<std::string> fits;
  std::vector<std::string> misfits;
  for (const RecipeFootprints& recipe : plan.recipes) {
    if (recipe.fewest) {
      fits.push_back(fmt::format("on {}{} at batch {} under {}",
                                 countText(recipe.fewest->placement.devices()),
                                 fits.empty() ? " of these " + plan.device + " devices" : "",
                                 countText(recipe.fewest->batch), recipe.name));
    } else {
      misfits.push_back(recipe.name);
    }
  }
  if (fits.empty()) {
    return "By calculation, one example does not fit on " + plan.device +
           " devices, however many there are.";
  }
  return "By calculation, it fits " + listText(fits) + "." +
         (misfits.empty() ? "" : " No number of them is enough under " + listText(misfits) + ".");
}

ReportSection memorySection(const MemoryRequest& request, const MemoryPlan& plan) {
  ReportSection section{plan.infers ? "The memory of inference" : "The memory of training",
                        memoryTitle(plan)};
  const std::size_t batch = plan.batches.back();
  std::vector<std::string> largest;
  largest.reserve(plan.recipes.size());
  for (const RecipeFootprints& recipe : plan.recipes) {
    largest.push_back((recipe.largestBatch > 0 ? countText(recipe.largestBatch) : "none") +
                      " under " + recipe.name);
  }
  section.findings = {memoryHeadline(plan), needsText(plan),
                      fmt::format("The largest batch that then fits in {} is {}.",
                                  bytesCell(plan.capacityBytes).text, listText(largest))};
  if (std::ranges::max(plan.recipes, {}, &RecipeFootprints::largestBatch).largestBatch == 0) {
    section.findings.back() = "No batch then fits in " + bytesCell(plan.capacityBytes).text + ".";
  }
  section.notes = plan.notes;
  if (!plan.recipes.front().largestByFfnMode.empty()) {
    section.notes.emplace_back(
        "Limits has the saved activations for each way to run the FFN, and in brackets the "
        "largest batch that then fits.");
  }
  section.outcomes = memoryTable(plan, batch).narrowedTo({"Total"});
  section.setResult(toJson(plan));
  section.addTable("By kind", memoryTable(plan, std::nullopt));
  section.addTable("Limits", limitsTable(plan, batch));

  CommandText command("memory");
  command.addPaths({request.model});
  command.addFields(memoryFields(), request.settings);
  for (const Recipe& recipe : request.recipes) {
    command.addRecipe(recipe);
  }
  for (const MemoryChartKind kind : {MemoryChartKind::Total, MemoryChartKind::Kinds}) {
    section.figures.push_back(
        command.figure(memoryPlanChart(plan, kind, batch), kMemoryChartNames, kind));
  }
  command.addTo(section);
  return section;
}

}  // namespace taper
