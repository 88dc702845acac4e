#include "engine/tools/benchmark_section.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "engine/present/cells.h"

namespace taper {

Table benchmarkTable(const BenchmarkResult& result) {
  Table table{{{"Kernel", "", false},
               {"Median ms"},
               {"p90 ms"},
               {"G values/s"},
               {"GB/s read"},
               {"Of memory"}}};
  for (const Timing& timing : result.timings) {
    const auto cell = [](double value) { return Cell{fmt::format("{:.2f}", value), value}; };
    table.rows.push_back({{{timing.description},
                           cell(timing.medianMs),
                           cell(timing.p90Ms),
                           cell(result.gigavaluesPerSecond(timing)),
                           {fmt::format("{:.1f}", timing.gigabytesPerSecond())},
                           percentCell(timing.gigabytesPerSecond() / result.memoryReadRate())}});
  }
  return table;
}

std::string benchmarkNote(const BenchmarkResult& result) {
  return fmt::format("Measured on {}, with {} ({} as FP32; less may fit in cache).", result.device,
                     countText(result.values, "synthetic value"), bytesText(4 * result.values));
}

Json toJson(const BenchmarkResult& result) {
  auto timings = Json::array();
  for (const Timing& timing : result.timings) {
    timings.push_back({{"name", timing.name},
                       {"median_ms", timing.medianMs},
                       {"p90_ms", timing.p90Ms},
                       {"gigavalues_per_s", result.gigavaluesPerSecond(timing)},
                       {"gigabytes_per_s", timing.gigabytesPerSecond()}});
  }
  return {{"device", result.device},
          {"count", result.values},
          {"memory_read_gigabytes_per_s", result.memoryReadRate()},
          {"results", timings}};
}

ReportSection benchmarkSection(const BenchmarkRequest& request, const BenchmarkResult& result) {
  ReportSection section{"The speed of the kernels", result.device};
  section.findings = {fmt::format("Memory is read at up to {:.1f} GB/s.", result.memoryReadRate())};
  section.notes = {benchmarkNote(result)};
  section.addTable("Each kernel", benchmarkTable(result));
  section.command =
      fmt::format("taper bench --count {} --repeats {}", request.values, request.repeats);
  section.figures = {{benchmarkChart(result), section.command + " --chart kernels.pdf"}};
  section.outcomes = benchmarkTable(result).narrowedTo({"Median ms"});
  section.setResult(toJson(result));
  return section;
}

}  // namespace taper
