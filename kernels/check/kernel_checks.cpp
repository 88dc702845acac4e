#include "kernels/check/kernel_checks.h"

#include <functional>

namespace taper {
namespace {

using Counts = std::vector<std::size_t>;

std::string checkPassKernel(Device& device, Kernel kernel, Depth depth) {
  constexpr std::array kChecks{checkRange, checkSketch, checkTileMaxima, checkQuantize,
                               checkDecode};
  return kChecks.at(static_cast<std::size_t>(kernel))(device, depth);
}

/// Unfused at few tokens, and fused at enough for the widest tile to be partly empty.
std::string checkProducts(Device& device, Depth depth) {
  const std::string unfused = checkCodedFfn(device, {.fused = false}, Counts{3}, depth);
  const Counts many = depth == Depth::Full ? Counts{17, 70} : Counts{17};
  return unfused.empty() ? checkCodedFfn(device, {}, many, depth) : unfused;
}

std::string checkFewTokens(Device& device, Depth depth) {
  const Counts few = depth == Depth::Full ? Counts{1, 8, 9, 16} : Counts{1, 11};
  const std::string whole = checkCodedFfn(device, {}, few, depth);
  return whole.empty() ? checkCodedFfn(device, {.skipUpTo = 0.25F}, Counts{2}, depth) : whole;
}

KernelVerdict verdictOf(std::string_view name, const Job& job,
                        const std::function<std::string()>& check) {
  job.check();
  try {
    return {std::string(name), check()};
  } catch (const DeviceError& error) {
    return {std::string(name), error.what()};
  }
}

}  // namespace

std::string_view nameOf(Kernel kernel) {
  constexpr std::array kNames{"amax",
                              "sketch",
                              "tile maxima",
                              "encoding and errors",
                              "decoding",
                              "plain product",
                              "tensor-core product",
                              "FFN in one launch",
                              "product through cuBLAS",
                              "baselines"};
  return kNames.at(static_cast<std::size_t>(kernel));
}

std::string checkGpuKernel(const GpuInfo& gpu, GpuPaths paths, Kernel kernel, Depth depth) {
  paths.oneLaunch = kernel == Kernel::OneLaunch;
  paths.cublasFromTokens = kernel == Kernel::Cublas ? std::optional(1) : std::nullopt;
  paths.tensorCores = paths.tensorCores && kernel != Kernel::PlainProduct;
  paths.waveValues = kCheckedWave;
  const std::unique_ptr<Device> device = makeGpuDevice(gpu, paths);
  switch (kernel) {
    case Kernel::PlainProduct:
    case Kernel::TensorCores:
    case Kernel::Cublas:
      return checkProducts(*device, depth);
    case Kernel::OneLaunch:
      return checkFewTokens(*device, depth);
    case Kernel::Baselines:
      return checkBaselines(*device, depth);
    default:
      return checkPassKernel(*device, kernel, depth);
  }
}

std::vector<KernelVerdict> checkGpu(const GpuInfo& gpu, const Job& job) {
  const GpuPaths paths = GpuPaths::bestFor(gpu);
  std::vector<KernelVerdict> verdicts;
  for (int index = 0; index <= static_cast<int>(Kernel::Baselines); ++index) {
    const auto kernel = static_cast<Kernel>(index);
    if ((kernel != Kernel::TensorCores || paths.tensorCores) &&
        (kernel != Kernel::OneLaunch || paths.oneLaunch)) {
      verdicts.push_back(verdictOf(
          nameOf(kernel), job, [&] { return checkGpuKernel(gpu, paths, kernel, Depth::Full); }));
    }
  }
  return verdicts;
}

std::vector<KernelVerdict> checkDevice(Device& device, const Job& job) {
  std::vector<KernelVerdict> verdicts;
  verdicts.reserve(kPassKernels.size() + 3);
  for (const Kernel kernel : kPassKernels) {
    verdicts.push_back(verdictOf(nameOf(kernel), job,
                                 [&] { return checkPassKernel(device, kernel, Depth::Full); }));
  }
  verdicts.push_back(
      verdictOf("products", job, [&] { return checkProducts(device, Depth::Full); }));
  verdicts.push_back(
      verdictOf("FFN at few tokens", job, [&] { return checkFewTokens(device, Depth::Full); }));
  verdicts.push_back(verdictOf(nameOf(Kernel::Baselines), job,
                               [&] { return checkBaselines(device, Depth::Full); }));
  return verdicts;
}

}  // namespace taper
