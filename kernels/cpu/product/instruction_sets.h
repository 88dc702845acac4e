#pragma once

#include <string_view>

#include "kernels/cpu/product/product_kernels.h"

// The product's loops for each instruction set. A null pointer means that this processor cannot run
// them.

namespace taper {

/// The loops of one instruction set, by what they multiply.
struct ProductSet {
  const ProductKernels* floats = nullptr;
  const ProductKernels* integers = nullptr;
  const ProductKernels* nibbles = nullptr;
};

const ProductKernels& portableProduct();

/// Returns the loops of one of `simdKernels`. Only x86 has those for integers.
ProductSet simdProducts(std::string_view name);

/// Returns the INT8 loops of AVX-512 VNNI.
const ProductKernels* vnniProduct();

/// Returns the loops that use AVX-512 BF16 and VBMI.
const ProductKernels* bf16Product();

/// Returns the BF16 and INT8 loops on AMX tiles, after asking Linux for the use of them.
ProductSet amxProducts();

}  // namespace taper
