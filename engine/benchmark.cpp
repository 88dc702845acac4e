#include "engine/benchmark.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <stdexcept>

#include "datasets/sample.h"
#include "engine/analysis/analysis.h"
#include "engine/text.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/parallel.h"
#include "kernels/formats/catalog.h"
#include "kernels/stopwatch.h"

namespace taper {
namespace {

/// The input repeats with this period, so checking one period checks every distinct value.
constexpr std::size_t kPeriod = std::size_t{1} << 20;
constexpr float kScale = 150;

struct Contender {
  Timing timing;
  std::function<void()> run;
};

class Bench {
public:
  explicit Bench(std::size_t count) : floats_(count), halves_(count), codes_(count), out_(count) {
    const std::vector<float> period = normalValues(std::min(count, kPeriod), 0.02, 1);
    for (std::size_t i = 0; i < count; ++i) {
      floats_[i] = period[i % kPeriod];
      halves_[i] = static_cast<std::uint16_t>(bitsOf(floats_[i]) >> 16);
    }
  }

  std::vector<Contender> contenders() {
    const std::size_t count = floats_.size();
    const auto read = [](std::span<const float> part, std::size_t) {
      kernels().touch(viewAs<std::uint8_t>(std::as_bytes(part)));
    };
    const auto amax = [](std::span<const float> part, std::size_t) { kernels().range(part); };
    return {
        {{"read", "Read memory", 4 * count}, [=, this] { inParts(read); }},
        {{"amax", "Amax of FP32", 4 * count}, [=, this] { inParts(amax); }},
        {{"encode-e4m3", "FP32 to E4M3", 4 * count}, [this] { encode(e4m3_); }},
        {{"encode-hif8", "FP32 to HiF8", 4 * count}, [this] { encode(hif8_); }},
        {{"decode-hif8", "HiF8 to FP32", count}, [this] { decode(); }},
        {{"sketch-fp32", "Sketch of FP32", 4 * count}, [this] { scan(false); }},
        {{"sketch-bf16", "Sketch of BF16", 2 * count}, [this] { scan(true); }},
        {{"analyze-fp32", "Exact analysis of FP32", 4 * count}, [this] { analysis(false); }},
        {{"analyze-bf16", "Exact analysis of BF16", 2 * count}, [this] { analysis(true); }},
    };
  }

  void verify() {
    for (const Codec* codec : {&e4m3_, &hif8_}) {
      encode(*codec);
      std::vector<std::uint8_t> expected(std::min(floats_.size(), kPeriod));
      referenceKernels().encode(*codec, {floats_.data(), expected.size()}, kScale, expected.data());
      for (std::size_t i = 0; i < codes_.size(); ++i) {
        require(codes_[i] == expected[i % kPeriod], "encoding");
      }
    }
    decode();
    const std::span<const float> table = decodeTable(*hif8_.format);
    for (std::size_t i = 0; i < codes_.size(); ++i) {
      require(out_[i] == table[codes_[i]], "decoding");
    }
    verifyAnalysis(false);
    verifyAnalysis(true);
  }

private:
  static void require(bool holds, const std::string& what) {
    if (!holds) {
      throw std::logic_error(what + " on " + deviceDescription() + " differs from the reference");
    }
  }

  void verifyAnalysis(bool bf16) const {
    const Analysis found = analysis(bf16);
    const float scale = found.scale.value_or(0);
    const IndexRange all{0, floats_.size()};
    ErrorSums expected;
    for (std::size_t i = 0; i < std::min(all.end, kPeriod); ++i) {
      const float input = bf16 ? floatFromBf16(halves_[i]) : floats_[i];
      const auto rounded =
          static_cast<float>(roundValue(*hif8_.format, hif8_.rule, input * scale).value);
      expected.add(input, rounded / scale, IndexRange{i, all.end}.pieceCount(kPeriod));
    }
    require(found.exact && found.errors.maxError == expected.maxError &&
                std::fabs(found.errors.noise - expected.noise) <= 1e-9 * expected.noise,
            "the analysis");
  }

  void inParts(const std::function<void(std::span<const float>, std::size_t)>& body) const {
    constexpr std::size_t kPart = 4 * kChunk;
    const IndexRange all{0, floats_.size()};
    parallelFor(all.pieceCount(kPart), {}, [&](std::size_t index, std::size_t) {
      const IndexRange part = all.piece(index, kPart);
      body({&floats_[part.begin], part.size()}, part.begin);
    });
  }

  void encode(const Codec& codec) {
    inParts([&](std::span<const float> part, std::size_t begin) {
      kernels().encode(codec, part, kScale, &codes_[begin]);
    });
  }

  void decode() {
    const float* table = decodeTable(*hif8_.format).data();
    inParts([&](std::span<const float> part, std::size_t begin) {
      kernels().decode8(table, {&codes_[begin], part.size()}, &out_[begin]);
    });
  }

  Tensor tensor(bool bf16) const {
    const Bytes bytes =
        bf16 ? std::as_bytes(std::span(halves_)) : std::as_bytes(std::span(floats_));
    return {.shape = {floats_.size()},
            .type = ElementType::holding(formatNamed(bf16 ? "bf16" : "fp32")),
            .open = [bytes](const Job&) { return bytesInMemory(bytes, nullptr); }};
  }

  void scan(bool bf16) const { scanTensor(openTensor(tensor(bf16), {}), {}); }

  /// From nothing: amax, scale, cast, errors and the error histogram. A BF16 tensor's sketch gives
  /// all of these exactly.
  Analysis analysis(bool bf16) const {
    Workspace workspace({.tensors = {tensor(bf16)}});
    Distributions distributions;
    return analyze(workspace[0], resolve({}, workspace[0].tensor(), Role::Weight),
                   bf16 ? Effort::Instant : Effort::Exact, {}, distributions);
  }

  Codec hif8_{formatNamed("hif8"), {Rounding::Away}};
  Codec e4m3_{formatNamed("e4m3"), {Rounding::Even}};
  std::vector<float> floats_;
  std::vector<std::uint16_t> halves_;
  std::vector<std::uint8_t> codes_;
  std::vector<float> out_;
};

}  // namespace

double quantile(std::vector<double> samples, double share) {
  std::ranges::sort(samples);
  return samples.at(std::lround(share * static_cast<double>(samples.size() - 1)));
}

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

BenchmarkResult runBenchmark(const BenchmarkRequest& request, const Job& job) {
  Bench bench(request.values);
  bench.verify();
  std::vector<Contender> contenders = bench.contenders();
  std::vector<std::vector<double>> times(contenders.size());
  // Round 0 warms up.
  for (int round = 0; round <= request.repeats; ++round) {
    for (std::size_t i = 0; i < contenders.size(); ++i) {
      job.check();
      const Stopwatch stopwatch;
      contenders[i].run();
      if (round > 0) {
        times[i].push_back(stopwatch.milliseconds());
      }
    }
    job.report(static_cast<double>(round) / request.repeats);
  }

  BenchmarkResult result{deviceDescription(), request.values};
  for (std::size_t i = 0; i < contenders.size(); ++i) {
    Timing& timing = result.timings.emplace_back(contenders[i].timing);
    timing.medianMs = quantile(times[i], 0.5);
    timing.p90Ms = quantile(times[i], 0.9);
  }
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
