#pragma once

// The twins of kernels/cuda/simt/ptx.h, which says what each does.

#include <bit>
#include <source_location>
#include <typeinfo>

#include "kernels/base/float_bits.h"
#include "kernels/cuda/simt/span.h"
#include "tests/gpu_harness/fibers.h"

#define TAPER_UNROLL
#define TAPER_KEEP_LOOP

namespace taper::gpu {

constexpr bool kHasTensorCores = true;

using Site = std::source_location;

unsigned threadIndex();
Index3 blockIndex();
unsigned blockCount();
Span<std::byte> sharedMemory(std::size_t bytes);
void syncBlock(Site site = Site::current());
void syncGrid(Site site = Site::current());
void trap();
unsigned countOnce(std::uint32_t key);
void startCopy(Words4& target, const Words4& source);
void awaitCopies();
void multiplyAdd(Floats4& c, const Words4& a, std::uint32_t b0, std::uint32_t b1);

template <class Value>
Value shuffleXor(const Value& value, unsigned mask) {
  return harness::exchange(value)[(threadIndex() % kLanes) ^ mask];
}

inline void addAtomically(std::uint32_t& total, std::uint32_t value) {
  total += value;
}

inline void addAtomically(std::uint64_t& total, std::uint64_t value) {
  total += value;
}

/// As the GPU does it, by the bits.
inline void raiseAtomically(float& greatest, float magnitude) {
  if (magnitude > greatest &&
      std::bit_cast<std::uint32_t>(magnitude) > std::bit_cast<std::uint32_t>(greatest)) {
    greatest = magnitude;
  }
}

inline std::uint32_t dotBytes(std::uint32_t a, std::uint32_t b, std::uint32_t sum) {
  for (unsigned shift = 0; shift < 32; shift += 8) {
    sum += (a >> shift & 0xFF) * (b >> shift & 0xFF);
  }
  return sum;
}

inline std::uint32_t joinHalves(std::uint32_t low, std::uint32_t high, unsigned half) {
  return (low >> 16 * half & 0xFFFF) | (high >> 16 * half) << 16;
}

inline std::uint32_t multiplyHalves(std::uint32_t a, std::uint32_t b) {
  const auto product = [a, b](unsigned half) {
    return std::uint32_t{bf16Bits(floatFromBf16(a >> 16 * half) * floatFromBf16(b >> 16 * half))};
  };
  return product(0) | product(1) << 16;
}

template <class Value>
Value loadOnce(const Value& source) {
  static_assert(sizeof(Value) == 16 && alignof(Value) == 16);
  return source;
}

inline void prefetch(const Words4& /*source*/) {}

template <class Kernel>
const void* entryOf() {
  static const harness::Entry kEntry{
      typeid(Kernel).name(), Kernel::kThreads, Kernel::kResidentBlocks,
      [](const void* argument) -> std::function<void()> {
        return [kernel = *static_cast<const Kernel*>(argument)] { kernel.run(); };
      }};
  return &kEntry;
}

}  // namespace taper::gpu
