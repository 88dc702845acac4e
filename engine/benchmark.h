#pragma once

#include <string>
#include <vector>

#include "engine/charts/chart.h"
#include "kernels/job.h"

namespace taper {

struct BenchmarkRequest {
  std::size_t values = std::size_t{1} << 26;  ///< Normally distributed; 256 MB as float32.
  int repeats = 9;
};

struct Timing {
  std::string name;
  std::string description;
  std::size_t bytesRead = 0;  ///< By one pass over the input.
  double medianMs = 0;
  double p90Ms = 0;

  double gigabytesPerSecond() const { return static_cast<double>(bytesRead) / medianMs / 1e6; }
};

struct BenchmarkResult {
  std::string device;
  std::size_t values = 0;
  std::vector<Timing> timings;

  double gigavaluesPerSecond(const Timing& timing) const;
  /// The best rate at which any of the loops read its input, in GB/s.
  double memoryReadRate() const;
};

/// Times the kernels in turn, round after round, on data in memory. Each result is first compared
/// with the scalar reference, element by element; a mismatch throws std::logic_error.
BenchmarkResult runBenchmark(const BenchmarkRequest& request, const Job& job);

Chart benchmarkChart(const BenchmarkResult& result);

/// The value below which `share` of the samples lie.
double quantile(std::vector<double> samples, double share);

}  // namespace taper
