#pragma once

#include "kernels/cuda/gpus.h"

namespace taper::gpu {

/// See `Device::trials`. The values stay in the GPU's memory, and times are taken with events.
std::vector<Trial> gpuTrials(std::span<const float> values, const GpuInfo& gpu);

}  // namespace taper::gpu
