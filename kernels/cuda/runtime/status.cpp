#include "kernels/cuda/runtime/status.h"

#include <string>

#include "kernels/device.h"

namespace taper::gpu {

void check(cudaError_t status, std::string_view task) {
  if (status == cudaSuccess) {
    return;
  }
  // The runtime keeps the error, and cuBLAS would take it for its own.
  cudaGetLastError();
  if (status == cudaErrorMemoryAllocation) {
    throw DeviceError("the GPU has too little free memory to " + std::string(task) +
                      "; close other programs that use it, ask for less, or choose the CPU");
  }
  throw DeviceError("the GPU failed to " + std::string(task) + ": " + cudaGetErrorString(status));
}

}  // namespace taper::gpu
