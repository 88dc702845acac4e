#include <nlohmann/json.hpp>

#include "app/cli/commands.h"
#include "app/cli/terminal.h"
#include "engine/tools/benchmark_section.h"

namespace taper {

void runBench(const Options& options, const CommandContext& context) {
  const BenchmarkResult result = runBenchmark(options.benchmark, *openDevice(options), context.job);
  if (options.json) {
    printJson(toJson(result));
  } else {
    printTable(benchmarkTable(result));
    printLine();
    printLine(benchmarkNote(result));
  }
  writeCharts(benchmarkChart(result), options, context);
  saveResults([&](const Job&) { return benchmarkSection(options.benchmark, result); }, options,
              context);
}

}  // namespace taper
