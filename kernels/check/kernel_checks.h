#pragma once

// Which checks cover which of a device's kernels.

#include <array>
#include <string_view>

#include "kernels/check/checks.h"
#include "kernels/cuda/gpus.h"

namespace taper {

/// What can be used or left unused on its own.
enum class Kernel : std::uint8_t {
  Range,
  Sketch,
  TileMaxima,
  Quantize,
  Decode,
  PlainProduct,
  TensorCores,
  OneLaunch,
  Cublas,
  Baselines,
  Training,
};

inline constexpr std::array kPassKernels{Kernel::Range, Kernel::Sketch, Kernel::TileMaxima,
                                         Kernel::Quantize, Kernel::Decode};

/// For the user: "tile maxima".
std::string_view nameOf(Kernel kernel);

/// Runs one kernel among those that `paths` allows. Throws DeviceError if the GPU fails outright.
std::string checkGpuKernel(const GpuInfo& gpu, GpuPaths paths, Kernel kernel, Depth depth);

struct KernelVerdict {
  std::string kernel;
  std::string failure;  ///< Empty if it passed.
};

/// The full check of every kernel that a GPU would use, up to one that takes the GPU down.
/// Throws DeviceError if it has too little memory to be checked.
std::vector<KernelVerdict> checkGpu(const GpuInfo& gpu, const Job& job);
/// The same for a device that has one path for each operation.
std::vector<KernelVerdict> checkDevice(Device& device, const Job& job);

}  // namespace taper
