#pragma once

#include "engine/present/report.h"
#include "engine/tools/benchmark.h"

namespace taper {

Table benchmarkTable(const BenchmarkResult& result);

/// Says in a sentence where the kernels were timed, and on what.
std::string benchmarkNote(const BenchmarkResult& result);

Json toJson(const BenchmarkResult& result);

ReportSection benchmarkSection(const BenchmarkRequest& request, const BenchmarkResult& result);

}  // namespace taper
