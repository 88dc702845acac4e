#include "engine/tools/benchmark.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "datasets/open/synthetic.h"
#include "engine/analysis/analysis.h"
#include "engine/present/text.h"
#include "kernels/cpu/kernels.h"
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
    for (const char* name : {"mxfp8", "mxfp4", "nvfp4", "hif4"}) {
      const Format* format = &formatNamed(name);
      verifyBlockAnalysis(*format);
      all.push_back(stopwatchWork(
          {"analyze-" + format->name, "Exact analysis of FP32 in " + format->label, 4 * count},
          [this, format] { blockAnalysis(*format, floats_); }));
    }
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
    requireErrors(found, expected);
  }

  /// Holds the analysis of the first period's whole blocks to the scalar rules and rounding.
  void verifyBlockAnalysis(const Format& format) const {
    const std::size_t count = std::min(floats_.size(), kPeriod);
    const auto values = std::span(floats_).first(count - count % format.blockSize);
    const auto amax = static_cast<float>(finiteRange(values).amax());
    const BlockRule rule{.format = &format, .global = nvGlobalScale(amax)};
    std::vector<float> factors(values.size() + 1, rule.global);
    std::vector<float> seconds(values.size());
    referenceKernels().blockScales(rule, values, factors.data(), seconds.data());
    const PieceScales scales{format.scaleKind, blockShiftOf(format.scaleKind), factors.data(),
                             seconds.data()};
    ErrorSums expected;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const ElementScale own = scales.at(i);
      const Rounded rounded = roundValue(format, {format.defaultRounding}, own.scale(values[i]));
      expected.add(values[i], own.unscale(static_cast<float>(rounded.value)));
    }
    requireErrors(blockAnalysis(format, values), expected);
  }

  static void requireErrors(const Analysis& found, const ErrorSums& expected) {
    if (!found.exact || found.errors.maxError != expected.maxError ||
        !(std::fabs(found.errors.noise - expected.noise) <= 1e-9 * expected.noise)) {
      throw std::logic_error("the analysis on " + found.device + " differs from the reference");
    }
  }

  template <class Element>
  static Tensor tensorOver(std::span<const Element> values, const char* format) {
    return {.shape = {values.size()},
            .type = ElementType::holding(formatNamed(format)),
            .open = [values](const Job&) { return bytesInMemory(std::as_bytes(values), nullptr); }};
  }

  Tensor tensor(bool bf16) const {
    return bf16 ? tensorOver(std::span(halves_), "bf16") : tensorOver(std::span(floats_), "fp32");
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

  /// Computes the amax, the scales, the cast and the error sums, as `taper analyze` does.
  Analysis blockAnalysis(const Format& format, std::span<const float> values) const {
    Workspace workspace({.tensors = {tensorOver(values, "fp32")}}, *device_);
    return analyze(workspace[0], resolve({.format = &format}, workspace[0].tensor(), Role::Weight),
                   Effort::Exact, {});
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
