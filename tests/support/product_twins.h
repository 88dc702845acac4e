#pragma once

#include "kernels/cpu/product/product_kernels.h"

// The loops of AVX-512 and AMX from their own source, with each instruction that they need done in
// software as Intel's manual defines it. So any machine can test them, though not their speed.

namespace taper {

struct ProductTwins {
  ProductKernels bf16;
  ProductKernels vnni;
  ProductKernels amxBf16;
  ProductKernels amxInt8;
};

const ProductTwins& productTwins();

/// Makes the twin's tiles on this thread leave out the last word of each row, as faulty ones might.
void breakTwinTiles(bool broken);

}  // namespace taper
