#pragma once

#include "kernels/cpu/product/product_kernels.h"

namespace taper {

/// Multiplies small whole numbers by these loops, and returns whether every sum is exact. It takes
/// about a millisecond, and needs no code path to be chosen yet.
bool multipliesExactly(const ProductKernels& loops);

}  // namespace taper
