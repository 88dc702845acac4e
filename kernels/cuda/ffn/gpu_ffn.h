#pragma once

// Feed-forward blocks on a GPU. Their times are taken with events, and leave out copying the
// input there and the output back.

#include "kernels/cuda/gpus.h"

namespace taper::gpu {

std::unique_ptr<Ffn> codedGpuFfn(const CodedBlock& block, const FfnMethod& method,
                                 const GpuInfo& gpu, const GpuPaths& paths, const Job& job);

/// Builds a block that runs on cuBLAS. Returns null for BF16 if the GPU has no BF16 tensor cores.
std::unique_ptr<Ffn> denseGpuFfn(const FfnLayers<FloatMatrix>& layers, const DenseMethod& method,
                                 const GpuInfo& gpu);

/// Measures a GPU's peak rates. The arithmetic peaks are those of large cuBLAS products.
Roofline measureGpuRoofline(const GpuInfo& gpu, const Job& job);

}  // namespace taper::gpu
