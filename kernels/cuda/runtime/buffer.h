#pragma once

#include <cstdint>
#include <span>

#include "kernels/base/basic_buffer.h"
#include "kernels/cuda/simt/span.h"

namespace taper::gpu {

enum class Place : std::uint8_t {
  Device,
  Pinned,  ///< The processor's memory, locked so that copies can run beside other work.
};

/// Allocates memory for the thread's current GPU, aligned to 256 bytes. Throws DeviceError.
void* allocate(Place place, std::size_t bytes);
void release(Place place, void* memory);

template <Place kPlace>
struct PlacedMemory {
  template <class Element>
  using View = std::conditional_t<kPlace == Place::Device, Span<Element>, std::span<Element>>;

  static void* allocate(std::size_t bytes) { return gpu::allocate(kPlace, bytes); }
  void operator()(void* memory) const { release(kPlace, memory); }
};

/// Owns GPU memory or pinned host memory.
template <class Element, Place kPlace = Place::Device>
using Buffer = BasicBuffer<Element, PlacedMemory<kPlace>>;

}  // namespace taper::gpu
