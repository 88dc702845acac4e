#pragma once

// A kernel is a struct that holds its arguments. The host fills one in and launches it, and every
// thread calls its `run`, which a .cu file defines.

#include <cstddef>

#ifdef __CUDACC__
#define TAPER_DEVICE __device__ __forceinline__
#else
#define TAPER_DEVICE inline
#endif

namespace taper::gpu {

constexpr unsigned kLanes = 32;
/// A thread of a kernel that is bound by memory has this many loads under way, and so many floats.
constexpr unsigned kLoadsAtOnce = 4;
constexpr unsigned kLoadedPerThread = 4 * kLoadsAtOnce;

struct Index3 {
  unsigned x = 1;
  unsigned y = 1;
  unsigned z = 1;
};

/// What a kernel has unless it says otherwise.
struct KernelDefaults {
  static constexpr unsigned kThreads = 256;
  /// The compiler uses few enough registers for this many blocks on a multiprocessor.
  static constexpr unsigned kResidentBlocks = 1;
  /// Whether it calls `syncGrid`. All of its blocks must then be resident at once.
  static constexpr bool kCooperative = false;

  static constexpr std::size_t sharedBytes() { return 0; }
};

/// What the runtime launches. Each .cu file instantiates it for its own kernels.
template <class Kernel>
const void* entryOf();

}  // namespace taper::gpu
