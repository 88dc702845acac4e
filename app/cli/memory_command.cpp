#include <nlohmann/json.hpp>

#include "app/cli/commands.h"
#include "app/cli/terminal.h"
#include "engine/memory/memory_views.h"

namespace taper {

namespace {

void printPlan(const MemoryPlan& plan, const Options& options) {
  if (options.json) {
    printJson(toJson(plan));
    return;
  }
  printLine(memoryHeadline(plan));
  printLine();
  printLine(memoryTitle(plan));
  for (const Table& table :
       {memoryTable(plan, std::nullopt), limitsTable(plan, plan.batches.back())}) {
    printLine();
    printTable(table);
  }
  printLine();
  for (const std::string& note : plan.notes) {
    printLine(note);
  }
}

}  // namespace

void runMemory(const Options& options, const CommandContext& context) {
  MemoryRequest request{options.paths.front()};
  request.recipes = recipesOf(options, {"fp32", "bf16", "hif8"});
  request.settings = memoryFields().with({}, options.fields);
  const MemoryPlan plan = planMemory(request, context.job);
  warnOfUnused(options, unusedMemoryFields(request.model, request.settings),
               request.settings.infers ? "job" : "model");
  printPlan(plan, options);
  const MemoryChartKind kind = chartKindOf(options, kMemoryChartNames, MemoryChartKind::Total);
  writeCharts(memoryPlanChart(plan, kind, plan.batches.back()), options, context);
  saveResults([&](const Job&) { return memorySection(request, plan); }, options, context);
}

}  // namespace taper
