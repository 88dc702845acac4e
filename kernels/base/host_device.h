#pragma once

/// Marks arithmetic that is written once, for the processor and for GPU kernels alike.
#ifdef __CUDACC__
#define TAPER_HOST_DEVICE __host__ __device__
#else
#define TAPER_HOST_DEVICE
#endif

// Unrolls a short loop, so that the array that it indexes stays in registers.
#ifdef __CUDACC__
#define TAPER_UNROLL_FULLY _Pragma("unroll")
#else
#define TAPER_UNROLL_FULLY _Pragma("GCC unroll 32")
#endif
