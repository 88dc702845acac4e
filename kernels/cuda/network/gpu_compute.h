#pragma once

#include "kernels/cuda/gpus.h"
#include "kernels/network/compute.h"

namespace taper::gpu {

std::unique_ptr<Compute> makeGpuCompute(const GpuInfo& gpu, const GpuPaths& paths);

}  // namespace taper::gpu
