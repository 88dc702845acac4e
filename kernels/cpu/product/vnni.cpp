// The product in AVX-512 VNNI, which processors had some years before BF16.

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include <hwy/base.h>

#include "kernels/cpu/product/instruction_sets.h"

#if HWY_ARCH_X86_64
#include <immintrin.h>

HWY_PUSH_ATTRIBUTES("avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")
namespace taper::vnni {

/// Integer loops never decode a ByteCode.
template <bool kListed>
class ByteCodeDecoder;

#include "kernels/cpu/product/avx512-inl.h"
// This include must follow the one above.
#include "kernels/cpu/product/panel-inl.h"

constexpr ProductKernels kProduct = kIntegerProduct<OperandType::Int8>;

}  // namespace taper::vnni
HWY_POP_ATTRIBUTES
#endif

namespace taper {

const ProductKernels* vnniProduct() {
#if HWY_ARCH_X86_64
  if (__builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw")) {
    return &vnni::kProduct;
  }
#endif
  return nullptr;
}

}  // namespace taper
