#pragma once

// All that the rest of Taper knows of CUDA. A build without the toolkit has the same functions, and
// finds no GPU.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernels/device/device.h"

namespace taper {

/// Formats a compute capability, so that 86 becomes "8.6".
inline std::string capabilityText(int capability) {
  return std::to_string(capability / 10) + "." + std::to_string(capability % 10);
}

struct GpuInfo {
  int ordinal = 0;
  std::string name;
  int capability = 0;  ///< 86 for compute capability 8.6.
  unsigned multiprocessors = 0;
  std::size_t memoryBytes = 0;
  std::size_t cacheBytes = 0;   ///< The size of the L2 cache.
  std::size_t sharedBytes = 0;  ///< The most shared memory that one thread block may ask for.
  bool hasGridBarrier = false;
  std::string whyUnusable;  ///< The reason, or empty if the GPU is usable.

  bool hasTensorCores() const { return capability >= 80; }  ///< Only those for BF16 count.
  std::string id() const { return "cuda:" + std::to_string(ordinal); }
  std::string description() const { return name + " (" + id() + ")"; }
};

struct GpuSurvey {
  /// These are CUDA versions, such as "12.4". Each is empty if the toolkit or driver is missing.
  std::string runtime;
  std::string driver;
  std::vector<GpuInfo> gpus;
  std::string whyNone;      ///< Why `gpus` is empty, if it is.
  bool expectsGpu = false;  ///< True if there are GPUs, or the driver failed to list them.

  /// Returns the usable GPUs. Throws DeviceError with the cause if there is none.
  std::vector<GpuInfo> usable() const {
    std::vector<GpuInfo> found = gpus;
    std::erase_if(found, [](const GpuInfo& gpu) { return !gpu.whyUnusable.empty(); });
    if (found.empty()) {
      throw DeviceError(gpus.empty() ? whyNone : gpus.front().whyUnusable);
    }
    return found;
  }
};

/// Lists the GPUs. This loads the driver, if there is one, which can take a second.
GpuSurvey surveyGpus();

/// Returns the GPU's free memory in bytes, which initializes the GPU. Throws DeviceError.
std::size_t freeGpuMemory(const GpuInfo& gpu);

/// Loads cuBLAS and returns its version. Throws DeviceError if it cannot be loaded.
std::string cublasVersion();

/// Says which kernels a GPU may use for products, and how many values it transfers at a time.
struct GpuPaths {
  bool tensorCores = true;
  bool oneLaunch = true;
  /// From this many tokens on, products that cuBLAS can do exactly go through it.
  std::optional<std::size_t> cublasFromTokens;
  std::size_t slabValues = std::size_t{1} << 20;

  bool takesOnTensorCores(const CodedBlock& block) const {
    return tensorCores && fitsBf16(*block.input.format) && fitsBf16(*block.hidden.format);
  }

  /// Returns the fastest paths that a GPU supports.
  static GpuPaths bestFor(const GpuInfo& gpu) {
    // Unpacking the weights for cuBLAS costs as much as several hundred tokens on tensor cores.
    // Taper's own kernel uses the `mma` of capability 8.x, and the plain one suits few tokens.
    const std::size_t tokens = gpu.capability >= 90 ? 512 : 1024;
    return {gpu.hasTensorCores(), gpu.hasGridBarrier, gpu.hasTensorCores() ? tokens : 64};
  }
};

/// Makes a device whose kernels are not checked first; see kernels/check/checked_gpu.h. It throws
/// DeviceError, as do the device's calls. The device's feed-forward blocks may outlive it.
std::unique_ptr<Device> makeGpuDevice(const GpuInfo& gpu, const GpuPaths& paths);

}  // namespace taper
