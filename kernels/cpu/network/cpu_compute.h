#pragma once

#include <memory>

#include "kernels/network/compute.h"

namespace taper {

std::unique_ptr<Compute> makeCpuCompute();

}  // namespace taper
