#pragma once

#include "engine/memory/memory_plan.h"
#include "engine/present/chart.h"
#include "engine/present/json.h"
#include "engine/present/report.h"
#include "engine/present/table.h"

namespace taper {

/// Returns one row per recipe at `batch`, or without it, one per recipe and batch size.
Table memoryTable(const MemoryPlan& plan, std::optional<std::size_t> batch);
/// Returns one row per recipe: the fewest devices, the largest batch, the gradients sent, and the
/// three FFN modes.
Table limitsTable(const MemoryPlan& plan, std::size_t batch);

enum class MemoryChartKind : std::uint8_t { Total, Kinds, Ffn, Exchange };

/// The names of the kinds on the command line, indexed by MemoryChartKind.
inline constexpr std::array<std::string_view, 4> kMemoryChartNames{"total", "kinds", "ffn",
                                                                   "exchange"};

/// Makes a chart of the plan. `batch` must be one of the plan's batch sizes.
Chart memoryPlanChart(const MemoryPlan& plan, MemoryChartKind kind, std::size_t batch);

/// Returns a title such as "Llama 2 7B, 4,096-token sequences · 8 replicas, AdamW".
std::string memoryTitle(const MemoryPlan& plan);

Json toJson(const MemoryPlan& plan);

/// Says on how many devices the model fits under each recipe, and at which batch.
std::string memoryHeadline(const MemoryPlan& plan);

ReportSection memorySection(const MemoryRequest& request, const MemoryPlan& plan);

}  // namespace taper
