#pragma once

#include <string_view>

#include <cuda_runtime_api.h>

namespace taper::gpu {

/// Throws DeviceError unless a call succeeded. `task` completes "the GPU failed to".
void check(cudaError_t status, std::string_view task);

}  // namespace taper::gpu
