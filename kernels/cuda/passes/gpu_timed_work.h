#pragma once

#include "kernels/cuda/gpus.h"

namespace taper::gpu {

/// Implements `Device::trials`. The values stay in GPU memory, and CUDA events take the times.
std::vector<TimedWork> gpuTimedWork(std::span<const float> values, const GpuInfo& gpu);

}  // namespace taper::gpu
