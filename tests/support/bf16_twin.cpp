#include "tests/support/bf16_twin.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include <hwy/base.h>

#if HWY_ARCH_X86_64
#include <immintrin.h>

HWY_PUSH_ATTRIBUTES("avx512f,avx512bw,avx512dq,avx512vl")
namespace taper::twin {

/// As Intel's manual has vdpbf16ps: each lane adds its upper pair's product, then its lower pair's.
__m512 dotPairs(__m512 sums, __m512 first, __m512 second) {
  const __m512 upper = _mm512_castsi512_ps(_mm512_set1_epi32(-0x10000));
  sums = _mm512_fmadd_ps(_mm512_and_ps(first, upper), _mm512_and_ps(second, upper), sums);
  return _mm512_fmadd_ps(_mm512_castsi512_ps(_mm512_slli_epi32(_mm512_castps_si512(first), 16)),
                         _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_castps_si512(second), 16)),
                         sums);
}

/// And vpermi2b: bit 6 of an index picks the table, and bit 7 is ignored.
HWY_NOINLINE __m512i lookUp128(__m512i lower, __m512i indices, __m512i upper) {
  std::array<std::uint8_t, 128> table{};
  std::array<std::uint8_t, 64> bytes{};
  _mm512_storeu_si512(&table[0], lower);
  _mm512_storeu_si512(&table[64], upper);
  _mm512_storeu_si512(bytes.data(), indices);
  for (std::uint8_t& byte : bytes) {
    byte = table[byte % table.size()];
  }
  return _mm512_loadu_si512(bytes.data());
}

#include "kernels/cpu/product/bf16-inl.h"
// This uses the names above.
#include "kernels/cpu/product/panel-inl.h"

}  // namespace taper::twin
HWY_POP_ATTRIBUTES
#endif

namespace taper {

const ProductKernels* bf16Twin() {
#if HWY_ARCH_X86_64
  if (__builtin_cpu_supports("avx512bw")) {
    return &twin::kProduct;
  }
#endif
  return nullptr;
}

}  // namespace taper
