#pragma once

#include "kernels/cuda/gpus.h"

namespace taper {

/// A GPU that uses no kernel before it has passed a short check: those for passes now, and those
/// for blocks with the first block. In place of one that fails, a pass runs on `cpu` and a block by
/// another route; `warnings` and `description` then say so. Throws DeviceError.
std::unique_ptr<Device> makeCheckedGpu(const GpuInfo& gpu, Device& cpu);

}  // namespace taper
