#include <algorithm>
#include <atomic>

#include "kernels/base/parallel.h"
#include "kernels/base/stopwatch.h"
#include "kernels/cpu/buffer.h"
#include "kernels/cpu/ffn/cpu_ffn.h"
#include "kernels/cpu/host.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/product/product_kernels.h"

namespace taper {
namespace {

/// Returns the best rate per second of several tries. `work(item)` returns how much it did.
double bestRate(std::size_t items, const Job& job, const std::function<double(std::size_t)>& work) {
  constexpr int kTries = 7;
  double best = 0;
  for (int attempt = 0; attempt < kTries; ++attempt) {
    std::atomic<double> done = 0;
    const Stopwatch stopwatch;
    parallelFor(items, job, [&](std::size_t item, std::size_t) { done += work(item); });
    best = std::max(best, done * 1000 / stopwatch.milliseconds());
  }
  return best;
}

/// Reads each cache line, at four places at once. On a Zen 3 that is a fifth faster than one place.
void touchInStreams(std::span<const volatile std::uint8_t> bytes) {
  constexpr std::size_t kStreams = 4;
  constexpr std::size_t kLine = 64;
  const std::size_t length = bytes.size() / kStreams;
  for (std::size_t offset = 0; offset < length; offset += kLine) {
    for (std::size_t stream = 0; stream < kStreams; ++stream) {
      [[maybe_unused]] const std::uint8_t byte = bytes[stream * length + offset];
    }
  }
}

double readRate(const Job& job) {
  constexpr std::size_t kPart = std::size_t{1} << 21;
  constexpr std::size_t kParts = kRooflineBytes / kPart;
  Buffer<std::uint8_t> bytes(kPart * kParts);
  parallelFor(kParts, job,
              [&](std::size_t part, std::size_t) { std::fill_n(&bytes[part * kPart], kPart, 1); });
  const double inOrder = bestRate(kParts, job, [&](std::size_t part) {
    availableKernels().front().touch({&bytes[part * kPart], kPart});
    return static_cast<double>(kPart);
  });
  const double inStreams = bestRate(kParts, job, [&](std::size_t part) {
    touchInStreams({&bytes[part * kPart], kPart});
    return static_cast<double>(kPart);
  });
  return std::max(inOrder, inStreams);
}

/// Times the first code path that has such products.
double peakOf(Products products, const Job& job) {
  constexpr std::size_t kRounds = 100'000;
  for (const Kernels& set : availableKernels()) {
    const auto loops = std::ranges::find(set.products, products, &ProductKernels::products);
    if (loops != set.products.end()) {
      return bestRate(16 * static_cast<std::size_t>(threadCount()), job,
                      [loops](std::size_t) { return (*loops)->spin(kRounds); });
    }
  }
  return 0;
}

}  // namespace

Roofline measureCpuRoofline(const Job& job) {
  return {readRate(job), peakOf(Products::Fp32, job), peakOf(Products::Bf16, job),
          cacheBytes(),  peakOf(Products::Int8, job), peakOf(Products::Int4, job)};
}

}  // namespace taper
