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
  const std::string failure =
      "the GPU failed to " + std::string(task) + ": " + cudaGetErrorString(status);
  switch (status) {
    case cudaErrorMemoryAllocation:
      throw DeviceError("the GPU has too little free memory to " + std::string(task) +
                            "; close other programs that use it, ask for less, or choose the CPU",
                        DeviceError::Kind::Memory);
    case cudaErrorUnsupportedPtxVersion:
      throw DeviceError(
          "the NVIDIA driver is too old to compile this build's kernels for so new a card; update "
          "it");
    case cudaErrorECCUncorrectable:
    case cudaErrorHardwareStackError:
    case cudaErrorIllegalAddress:
    case cudaErrorIllegalInstruction:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorInvalidPc:
    case cudaErrorLaunchFailure:
    case cudaErrorLaunchTimeout:
    case cudaErrorMisalignedAddress:
      throw DeviceError(failure + "; choose the CPU, or start Taper again",
                        DeviceError::Kind::Lost);
    default:
      throw DeviceError(failure);
  }
}

}  // namespace taper::gpu
