#include "kernels/cuda/ffn/gpu_ffn.h"
#include "kernels/cuda/ffn/operands.h"
#include "kernels/cuda/passes/statistics.h"
#include "kernels/cuda/runtime/blas.h"

namespace taper::gpu {
namespace {

/// Memory filled with this byte reads as a number near 0.01, both as BF16 and as float32.
constexpr std::uint8_t kFiller = 0x3C;

/// Returns the `work` done per second in the fastest of several tries.
double bestRate(double work, Stream& stream, const Job& job, const std::function<void()>& enqueue) {
  constexpr int kTries = 5;
  stream.wait();
  double best = 0;
  for (int attempt = 0; attempt < kTries; ++attempt) {
    job.check();
    best = std::max(best, 1000 * work / stream.time(enqueue));
  }
  return best;
}

double readRate(const GpuInfo& gpu, const Job& job) {
  Buffer<std::byte> bytes;
  Buffer<ValueRange> ranges;
  Stream stream(gpu);
  const std::size_t count = std::min(gpu.memoryBytes / 64, 16 * gpu.cacheBytes) / sizeof(float);
  const FindRange read{
      .slab = {.bytes = stream.fill(bytes, count * sizeof(float), kFiller), .count = count},
      .ranges = stream.fill(ranges, stream.mostBlocks())};
  return bestRate(static_cast<double>(bytes.size()), stream, job,
                  [&] { stream.launchOver(read, count / kLoadedPerThread); });
}

template <class Operand>
double peakOf(const GpuInfo& gpu, const Job& job) {
  // The matrices are large enough to give each multiprocessor many tiles.
  const std::size_t side = std::size_t{32} * gpu.multiprocessors;
  Buffer<Operand> operands;
  Buffer<Operand> sums;
  Stream stream(gpu);
  Blas blas(stream);
  stream.fill(operands, side * side, kFiller);
  sums.prepare(side * side);
  return bestRate(2 * static_cast<double>(side * side * side), stream, job,
                  [&] { blas.multiply(operands, operands, sums.span(), {side, side, side}); });
}

}  // namespace

Roofline measureGpuRoofline(const GpuInfo& gpu, const Job& job) {
  return {readRate(gpu, job), peakOf<float>(gpu, job),
          gpu.hasTensorCores() ? peakOf<Bf16>(gpu, job) : 0, gpu.cacheBytes};
}

}  // namespace taper::gpu
