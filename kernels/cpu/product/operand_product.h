#pragma once

// The product of training, where both sides are new at every step and either may be summed over its
// rows. Each thread decodes blocks of both into its own cache. The order of each sum is fixed, so
// results do not depend on the number of threads.

#include "kernels/cpu/product/product_kernels.h"
#include "kernels/network/array.h"

namespace taper {

/// The fastest loops of the code path in use that multiply these exactly.
const ProductKernels& productKernelsFor(const Operand& first, const Operand& second);

/// As `Compute::multiply`.
void multiplyOperands(const Operand& first, const Operand& second, const Array& out, bool adds,
                      const ProductKernels& loops);

}  // namespace taper
