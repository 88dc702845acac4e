#pragma once

// These wrap the instructions that kernels use beyond plain C++. The test harness emulates each
// one, to run the same kernels on the CPU. Warp-wide instructions need all 32 lanes.

#include <bit>

#include <cooperative_groups.h>

#include "kernels/cuda/simt/span.h"

#define TAPER_UNROLL _Pragma("unroll")
#define TAPER_KEEP_LOOP _Pragma("unroll 1")

namespace taper::gpu {

constexpr unsigned kWholeWarp = 0xFFFFFFFF;

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
constexpr bool kHasTensorCores = false;
#else
constexpr bool kHasTensorCores = true;
#endif

TAPER_DEVICE unsigned threadIndex() {
  return threadIdx.x;
}

TAPER_DEVICE Index3 blockIndex() {
  return {blockIdx.x, blockIdx.y, blockIdx.z};
}

/// Returns the number of thread blocks along the grid's x axis.
TAPER_DEVICE unsigned blockCount() {
  return gridDim.x;
}

/// Returns the block's dynamic shared memory. `bytes` must be what the launch asked for.
TAPER_DEVICE Span<std::byte> sharedMemory(std::size_t bytes) {
  extern __shared__ Words4 shared[];
  return {reinterpret_cast<std::byte*>(shared), bytes};
}

TAPER_DEVICE void syncBlock() {
  __syncthreads();
}

TAPER_DEVICE void syncGrid() {
  cooperative_groups::this_grid().sync();
}

/// Ends the launch with an error.
TAPER_DEVICE void trap() {
  __trap();
}

/// Returns the value held by the lane whose index is this lane's XOR `mask`.
template <class Value>
TAPER_DEVICE Value shuffleXor(const Value& value, unsigned mask) {
  auto words = std::bit_cast<std::array<std::uint32_t, sizeof(Value) / 4>>(value);
  TAPER_UNROLL
  for (unsigned i = 0; i < words.size(); ++i) {
    words[i] = __shfl_xor_sync(kWholeWarp, words[i], static_cast<int>(mask));
  }
  return std::bit_cast<Value>(words);
}

/// Returns how many lanes hold this key to the first of those lanes, and 0 to the others.
TAPER_DEVICE unsigned countOnce(std::uint32_t key) {
  const unsigned same = __match_any_sync(kWholeWarp, key);
  const unsigned before = (1U << threadIdx.x % kLanes) - 1;
  return (same & before) == 0 ? __popc(same) : 0;
}

TAPER_DEVICE void addAtomically(std::uint32_t& total, std::uint32_t value) {
  atomicAdd(&total, value);
}

TAPER_DEVICE void addAtomically(std::uint64_t& total, std::uint64_t value) {
  atomicAdd(reinterpret_cast<unsigned long long*>(&total), static_cast<unsigned long long>(value));
}

/// Takes an atomic maximum of magnitudes, which order as their bits do. Few win, so it reads first.
TAPER_DEVICE void raiseAtomically(float& greatest, float magnitude) {
  if (magnitude > *static_cast<volatile float*>(&greatest)) {
    atomicMax(reinterpret_cast<unsigned*>(&greatest), __float_as_uint(magnitude));
  }
}

/// Returns `sum` plus the dot product of the two words' bytes.
TAPER_DEVICE std::uint32_t dotBytes(std::uint32_t a, std::uint32_t b, std::uint32_t sum) {
  return __dp4a(a, b, sum);
}

/// Packs the same half of both words into one word. `half` is 0 for the low halves.
TAPER_DEVICE std::uint32_t joinHalves(std::uint32_t low, std::uint32_t high, unsigned half) {
  return __byte_perm(low, high, half == 0 ? 0x5410 : 0x7632);
}

/// Multiplies two pairs of BF16. The products must be exact.
TAPER_DEVICE std::uint32_t multiplyHalves(std::uint32_t a, std::uint32_t b) {
  if constexpr (kHasTensorCores) {
    constexpr std::uint32_t kNegativeZeros = 0x80008000;
    std::uint32_t products;
    asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(products) : "r"(a), "r"(b), "r"(kNegativeZeros));
    return products;
  } else {
    const float low = __uint_as_float(a << 16) * __uint_as_float(b << 16);
    const float high = __uint_as_float(a & 0xFFFF0000) * __uint_as_float(b & 0xFFFF0000);
    return joinHalves(__float_as_uint(low), __float_as_uint(high), 1);
  }
}

/// Loads 16 bytes of global memory, bypassing the L1 cache. No thread may write them in the launch.
template <class Value>
TAPER_DEVICE Value loadOnce(const Value& source) {
  Words4 words;
  asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "l"(__cvta_generic_to_global(&source)));
  return std::bit_cast<Value>(words);
}

/// Starts bringing the 32 bytes around `source` into the second-level cache. Nothing waits for it.
TAPER_DEVICE void prefetch(const Words4& source) {
  asm volatile("prefetch.global.L2 [%0];" : : "l"(__cvta_generic_to_global(&source)));
}

/// Starts a copy from global to shared memory. It is done after this thread's next `awaitCopies`.
TAPER_DEVICE void startCopy(Words4& target, const Words4& source) {
  if constexpr (kHasTensorCores) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
                 :
                 : "r"(static_cast<unsigned>(__cvta_generic_to_shared(&target))),
                   "l"(__cvta_generic_to_global(&source))
                 : "memory");
  } else {
    target = source;
  }
}

TAPER_DEVICE void awaitCopies() {
  if constexpr (kHasTensorCores) {
    asm volatile("cp.async.wait_all;" : : : "memory");
  }
}

/// C += A B for BF16 A of 16 × 16 and B of 16 × 8, spread over a warp. With g = lane / 4 and
/// t = lane % 4, `a[r]` has A[g + 8 (r % 2)][2t + 8 (r / 2)] and the next in its row, `b0` and `b1`
/// have B[2t][g] and B[2t + 8][g] and the next in their column, and `c[i]` is
/// C[g + 8 (i / 2)][2t + i % 2].
TAPER_DEVICE void multiplyAdd(Floats4& c, const Words4& a, std::uint32_t b0, std::uint32_t b1) {
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

template <class Kernel>
__global__ __launch_bounds__(Kernel::kThreads, Kernel::kResidentBlocks) void runKernel(
    const __grid_constant__ Kernel kernel) {
  kernel.run();
}

template <class Kernel>
const void* entryOf() {
  return reinterpret_cast<const void*>(&runKernel<Kernel>);
}

}  // namespace taper::gpu
