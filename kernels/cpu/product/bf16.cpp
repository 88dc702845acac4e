// The product in AVX-512 BF16, and on AMX tiles, which every processor has beside that.

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include <hwy/base.h>

#include "kernels/cpu/product/instruction_sets.h"

#if HWY_ARCH_X86_64
#include <cpuid.h>
#include <immintrin.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kernels/cpu/product/amx_tiles.h"

HWY_PUSH_ATTRIBUTES("avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi,avx512vnni,avx512bf16")
namespace taper::bf16 {

using amx::Tiles;

#include "kernels/cpu/product/avx512-inl.h"
// Each of these includes must follow the one above.
#include "kernels/cpu/product/avx512_bf16-inl.h"
//
#include "kernels/cpu/product/panel-inl.h"
//
#include "kernels/cpu/product/float_loops-inl.h"
//
#include "kernels/cpu/product/amx-inl.h"

constexpr ProductSet kOnTiles{&kAmxProduct<OperandType::Bf16>, &kAmxProduct<OperandType::Int8>};

}  // namespace taper::bf16
HWY_POP_ATTRIBUTES
#endif

namespace taper {

const ProductKernels* bf16Product() {
#if HWY_ARCH_X86_64
  if (__builtin_cpu_supports("avx512bf16") && __builtin_cpu_supports("avx512vbmi") &&
      vnniProduct() != nullptr) {
    return &bf16::kFloatProduct;
  }
#endif
  return nullptr;
}

ProductSet amxProducts() {
#if HWY_ARCH_X86_64
  constexpr unsigned kBf16TileAndInt8 = 1U << 22 | 1U << 24 | 1U << 25;
  // These are Linux's ARCH_REQ_XCOMP_PERM and XFEATURE_XTILEDATA.
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  unsigned features = 0;
  unsigned unused = 0;
  if (bf16Product() != nullptr &&
      __get_cpuid_count(7, 0, &unused, &unused, &unused, &features) != 0 &&
      (features & kBf16TileAndInt8) == kBf16TileAndInt8 &&
      ::syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0) {
    return bf16::kOnTiles;
  }
#endif
  return {};
}

}  // namespace taper
