#include "engine/tools/benchmark.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "datasets/open/synthetic.h"
#include "engine/analysis/analysis.h"
#include "engine/present/text.h"
#include "kernels/formats/catalog.h"

namespace taper {
namespace {

/// The input repeats with this period, so checking one period checks every distinct value.
constexpr std::size_t kPeriod = std::size_t{1} << 20;

/// Times whole tasks, on values that come from the host's memory as a file's would.
class Bench {
public:
  Bench(std::size_t count, Device& device) : device_(&device), floats_(count), halves_(count) {
    const std::vector<float> period = normalValues(std::min(count, kPeriod), 0.02, 1);
    for (std::size_t i = 0; i < count; ++i) {
      floats_[i] = period[i % kPeriod];
      halves_[i] = static_cast<std::uint16_t>(bitsOf(floats_[i]) >> 16);
    }
  }

  std::vector<TimedWork> trials() const {
    verifyAnalysis(false);
    verifyAnalysis(true);
    std::vector<TimedWork> all = device_->trials(floats_);
    const std::size_t count = floats_.size();
    all.push_back(
        stopwatchWork({"sketch-fp32", "Sketch of FP32", 4 * count}, [this] { scan(false); }));
    all.push_back(
        stopwatchWork({"sketch-bf16", "Sketch of BF16", 2 * count}, [this] { scan(true); }));
    all.push_back(stopwatchWork({"analyze-fp32", "Exact analysis of FP32", 4 * count},
                                [this] { analysis(false); }));
    all.push_back(stopwatchWork({"analyze-bf16", "Exact analysis of BF16", 2 * count},
                                [this] { analysis(true); }));
    return all;
  }

private:
  void verifyAnalysis(bool bf16) const {
    const Analysis found = analysis(bf16);
    const float scale = found.scale.value_or(0);
    const IndexRange all{0, floats_.size()};
    const Format& hif8 = formatNamed("hif8");
    ErrorSums expected;
    for (std::size_t i = 0; i < std::min(all.end, kPeriod); ++i) {
      const float input = bf16 ? floatFromBf16(halves_[i]) : floats_[i];
      const auto rounded =
          static_cast<float>(roundValue(hif8, {Rounding::Away}, input * scale).value);
      expected.add(input, rounded / scale, IndexRange{i, all.end}.pieceCount(kPeriod));
    }
    if (!found.exact || found.errors.maxError != expected.maxError ||
        !(std::fabs(found.errors.noise - expected.noise) <= 1e-9 * expected.noise)) {
      throw std::logic_error("the analysis on " + found.device + " differs from the reference");
    }
  }

  Tensor tensor(bool bf16) const {
    const Bytes bytes =
        bf16 ? std::as_bytes(std::span(halves_)) : std::as_bytes(std::span(floats_));
    return {.shape = {floats_.size()},
            .type = ElementType::holding(formatNamed(bf16 ? "bf16" : "fp32")),
            .open = [bytes](const Job&) { return bytesInMemory(bytes, nullptr); }};
  }

  void scan(bool bf16) const { scanTensor(openTensor(tensor(bf16), {}), *device_, {}); }

  /// Computes the amax, scale, cast, errors and error histogram with no cached result. A BF16
  /// tensor's sketch gives all of these exactly.
  Analysis analysis(bool bf16) const {
    Workspace workspace({.tensors = {tensor(bf16)}}, *device_);
    Distributions distributions;
    return analyze(workspace[0], resolve({}, workspace[0].tensor(), Role::Weight),
                   bf16 ? Effort::Instant : Effort::Exact, {}, distributions);
  }

  Device* device_;
  std::vector<float> floats_;
  std::vector<std::uint16_t> halves_;
};

}  // namespace

double BenchmarkResult::gigavaluesPerSecond(const Timing& timing) const {
  return static_cast<double>(values) / timing.medianMs / 1e6;
}

double BenchmarkResult::memoryReadRate() const {
  double best = 0;
  for (const Timing& timing : timings) {
    best = std::max(best, timing.gigabytesPerSecond());
  }
  return best;
}

BenchmarkResult runBenchmark(const BenchmarkRequest& request, Device& device, const Job& job) {
  const Bench bench(request.values, device);
  BenchmarkResult result{device.description(), request.values};
  result.timings = timeInTurn(bench.trials(), request.repeats, job);
  return result;
}

Chart benchmarkChart(const BenchmarkResult& result) {
  Chart chart{.title = "Kernel throughput",
              .subtitle = "Measured on " + result.device + "; " +
                          countText(result.values, "synthetic value"),
              .x = {.title = "Billion values per second (median)", .fromZero = true},
              .y = {.title = "Kernel", .scale = Axis::Scale::Categories}};
  Series& series = chart.series.emplace_back(Series{.name = "Taper", .style = Series::Style::Dots});
  for (const Timing& timing : result.timings) {
    series.add(result.gigavaluesPerSecond(timing), static_cast<double>(chart.y.categories.size()));
    chart.y.categories.push_back(timing.description);
  }
  return chart;
}

}  // namespace taper
