#include "kernels/check/kernel_checks.h"

namespace taper {
namespace {

using Counts = std::vector<std::size_t>;

/// Checks an unfused block on few tokens, and a fused one on enough to leave a tile partly empty.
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

std::string checkKernel(Device& device, Kernel kernel, Depth depth) {
  switch (kernel) {
    case Kernel::Range:
      return checkRange(device, depth);
    case Kernel::Sketch:
      return checkSketch(device, depth);
    case Kernel::TileMaxima:
      return checkTileMaxima(device, depth);
    case Kernel::Quantize:
      return checkQuantize(device, depth);
    case Kernel::Decode:
      return checkDecode(device, depth);
    case Kernel::PlainProduct:
    case Kernel::TensorCores:
    case Kernel::Cublas:
      return checkProducts(device, depth);
    case Kernel::OneLaunch:
      return checkFewTokens(device, depth);
    case Kernel::Training:
      return checkTraining(device, depth);
    case Kernel::Baselines:
      break;
  }
  return checkBaselines(device, depth);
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
                              "baselines",
                              "training"};
  return kNames.at(static_cast<std::size_t>(kernel));
}

std::string checkGpuKernel(const GpuInfo& gpu, GpuPaths paths, Kernel kernel, Depth depth) {
  paths.oneLaunch = kernel == Kernel::OneLaunch;
  paths.cublasFromTokens =
      kernel == Kernel::Cublas || kernel == Kernel::Training ? std::optional(1) : std::nullopt;
  paths.tensorCores = paths.tensorCores && kernel != Kernel::PlainProduct;
  paths.slabValues = kCheckedSlab;
  // The check also runs on one multiprocessor, since on a whole GPU no kernel's loop would repeat.
  GpuInfo narrowed = gpu;
  narrowed.multiprocessors = 1;
  const std::string failure = checkKernel(*makeGpuDevice(gpu, paths), kernel, depth);
  return failure.empty() ? checkKernel(*makeGpuDevice(narrowed, paths), kernel, depth) : failure;
}

std::vector<KernelVerdict> checkGpu(const GpuInfo& gpu, const Job& job) {
  const GpuPaths paths = GpuPaths::bestFor(gpu);
  std::vector<KernelVerdict> verdicts;
  for (int index = 0; index <= static_cast<int>(Kernel::Training); ++index) {
    const auto kernel = static_cast<Kernel>(index);
    if ((kernel == Kernel::TensorCores && !paths.tensorCores) ||
        (kernel == Kernel::OneLaunch && !paths.oneLaunch)) {
      continue;
    }
    job.check();
    KernelVerdict& verdict = verdicts.emplace_back(std::string(nameOf(kernel)));
    try {
      verdict.failure = checkGpuKernel(gpu, paths, kernel, Depth::Full);
    } catch (const DeviceError& error) {
      if (error.kind() == DeviceError::Kind::Memory) {
        throw;
      }
      verdict.failure = error.what();
      if (error.kind() == DeviceError::Kind::Lost) {
        break;
      }
    }
  }
  return verdicts;
}

std::vector<KernelVerdict> checkDevice(Device& device, const Job& job) {
  std::vector<KernelVerdict> verdicts;
  const auto add = [&](std::string_view name, Kernel kernel) {
    job.check();
    verdicts.emplace_back(std::string(name), checkKernel(device, kernel, Depth::Full));
  };
  for (const Kernel kernel : kPassKernels) {
    add(nameOf(kernel), kernel);
  }
  add("products", Kernel::PlainProduct);
  add("FFN at few tokens", Kernel::OneLaunch);
  add(nameOf(Kernel::Baselines), Kernel::Baselines);
  add(nameOf(Kernel::Training), Kernel::Training);
  return verdicts;
}

}  // namespace taper
