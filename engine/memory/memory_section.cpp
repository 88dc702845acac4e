
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "engine/memory/memory_views.h"
#include "engine/present/cells.h"
#include "engine/study/command_text.h"

namespace taper {

std::string memoryHeadline(const MemoryPlan& plan, std::size_t batch) {
  std::vector<std::string> totals;
  totals.reserve(plan.recipes.size());
  for (const RecipeFootprints& recipe : plan.recipes) {
    totals.push_back(bytesCell(recipe.atBatches.at(batch).footprint.total()).text + " under " +
                     recipe.name);
  }
  return fmt::format("By calculation, each device needs {}, at a batch of {}.", listText(totals),
                     countText(plan.batches.at(batch)));
}

ReportSection memorySection(const MemoryRequest& request, const MemoryPlan& plan) {
  ReportSection section{"The memory of training", memoryTitle(plan)};
  const std::size_t batch = plan.batches.back();
  std::vector<std::string> largest;
  largest.reserve(plan.recipes.size());
  for (const RecipeFootprints& recipe : plan.recipes) {
    largest.push_back((recipe.largestBatch > 0 ? countText(recipe.largestBatch) : "none") +
                      " under " + recipe.name);
  }
  section.findings = {memoryHeadline(plan, plan.batches.size() - 1),
                      fmt::format("The largest batch that fits in {} is {}.",
                                  bytesCell(plan.capacityBytes).text, listText(largest))};
  if (std::ranges::max(plan.recipes, {}, &RecipeFootprints::largestBatch).largestBatch == 0) {
    section.findings.back() = "No batch fits in " + bytesCell(plan.capacityBytes).text + ".";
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
