#pragma once

#include "kernels/cpu/product/product_kernels.h"

namespace taper {

/// The BF16 path's own source, with plain loops in place of its two special instructions, so that
/// it is tested wherever there is AVX-512. Null elsewhere.
const ProductKernels* bf16Twin();

}  // namespace taper
