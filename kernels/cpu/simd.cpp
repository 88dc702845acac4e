// Highway compiles this file once per instruction set. The kernels are in the -inl.h files.

#include "kernels/cpu/simd.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numbers>
#include <type_traits>
#include <utility>

#include "kernels/cpu/magnitude_counter.h"
#include "kernels/network/operations.h"

#define TAPER_ROWWISE HWY_INLINE
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd.cpp"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/highway.h>

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_SSE4 || \
    HWY_TARGET == HWY_NEON

HWY_BEFORE_NAMESPACE();
namespace taper::HWY_NAMESPACE {

#include "kernels/cpu/simd_vectors-inl.h"
// This include must follow the definitions above.
#include "kernels/cpu/simd_shuffles-inl.h"
// These includes must follow the one above.
#include "kernels/cpu/simd_activation-inl.h"
#include "kernels/cpu/simd_codes-inl.h"
#include "kernels/cpu/simd_differences-inl.h"
#include "kernels/cpu/simd_rounding-inl.h"
#include "kernels/cpu/simd_statistics-inl.h"
#include "kernels/statistics/ranks-inl.h"
// These includes must follow those above.
#include "kernels/cpu/simd_block_scales-inl.h"
#include "kernels/cpu/simd_scaling-inl.h"
// This include must follow those above.
#include "kernels/cpu/simd_measure-inl.h"

namespace rowwise {
#include "kernels/cpu/network/simd_operations-inl.h"
// This include must follow the one above.
#include "kernels/network/operations-inl.h"
// This include must follow the one above.
#include "kernels/network/run_rows-inl.h"
}  // namespace rowwise

constexpr Kernels kKernels{.range = range,
                           .raiseMaxima = raiseMaxima,
                           .amaxAndZeros = amaxAndZeros,
                           .countZeros = countZeros,
                           .multiply = multiply,
                           .divide = divide,
                           .scale = scale,
                           .unscale = unscale,
                           .blockScales = blockScales,
                           .round = round,
                           .pack = pack,
                           .encode = encode,
                           .decode8 = decode<std::uint8_t>,
                           .decode16 = decode<std::uint16_t>,
                           .decodeNibbles8 = decodeNibbles<std::uint8_t>,
                           .decodeNibbles32 = decodeNibbles<std::uint32_t>,
                           .decodeNibblePairs = decodeNibblePairs,
                           .addErrors = addErrors,
                           .tryMeasure = tryMeasure,
                           .differences = differences,
                           .ulps = sumUlps,
                           .order = sumOrder<float>,
                           .touch = touch,
                           .narrow = narrow,
                           .activate = activate,
                           .runRows = rowwise::runRows};

}  // namespace taper::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

#if HWY_ONCE
namespace taper {

std::vector<Kernels> simdKernels() {
  struct Target {
    std::int64_t bit;
    std::string_view name;
    const Kernels* compiled;
  };
  std::vector<Kernels> sets;
  for (const Target& target : {Target{HWY_AVX3, "avx512", HWY_CHOOSE_AVX3(kKernels)},
                               Target{HWY_AVX2, "avx2", HWY_CHOOSE_AVX2(kKernels)},
                               Target{HWY_SSE4, "sse4", HWY_CHOOSE_SSE4(kKernels)},
                               Target{HWY_NEON, "neon", HWY_CHOOSE_NEON(kKernels)}}) {
    if (target.compiled != nullptr && (hwy::SupportedTargets() & target.bit) != 0) {
      sets.push_back(*target.compiled);
      sets.back().name = target.name;
    }
  }
  return sets;
}

}  // namespace taper
#endif
