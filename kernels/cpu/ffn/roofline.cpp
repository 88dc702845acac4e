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

double readRate(const Job& job) {
  constexpr std::size_t kPart = std::size_t{1} << 21;
  constexpr std::size_t kParts = kRooflineBytes / kPart;
  Buffer<std::uint8_t> bytes(kPart * kParts);
  parallelFor(kParts, job,
              [&](std::size_t part, std::size_t) { std::fill_n(&bytes[part * kPart], kPart, 1); });
  return bestRate(kParts, job, [&](std::size_t part) {
    availableKernels().front().touch({&bytes[part * kPart], kPart});
    return static_cast<double>(kPart);
  });
}

double peakOf(const ProductKernels* loops, const Job& job) {
  constexpr std::size_t kRounds = 100'000;
  const auto spin = [loops](std::size_t) { return loops->spin(kRounds); };
  return loops == nullptr ? 0 : bestRate(16 * static_cast<std::size_t>(threadCount()), job, spin);
}

}  // namespace

Roofline measureCpuRoofline(const Job& job) {
  return {readRate(job), peakOf(availableKernels().front().product, job),
          peakOf(bf16Product(), job), cacheBytes()};
}

}  // namespace taper
