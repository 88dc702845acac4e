#pragma once

#include <cstddef>
#include <cstdlib>

#include "kernels/base/basic_buffer.h"

namespace taper {

/// Allocates memory aligned to a cache line, in huge pages if it is large. Throws OutOfMemory.
void* allocateAligned(std::size_t bytes);

/// Allocates as `allocateAligned` does, for a pool that keeps its blocks. A large block is mapped
/// apart from the heap, where the holes that such blocks leave would stay resident.
void* allocateBlock(std::size_t bytes);
void releaseBlock(void* memory, std::size_t bytes);

struct AlignedMemory {
  static void* allocate(std::size_t bytes) { return allocateAligned(bytes); }
  void operator()(void* memory) const { std::free(memory); }
};

/// Owns aligned memory for values that the kernels stream through.
template <class Element>
using Buffer = BasicBuffer<Element, AlignedMemory>;

}  // namespace taper
