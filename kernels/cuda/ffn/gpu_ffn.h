#pragma once

// Feed-forward blocks on a GPU. Their times are taken with events, and leave out copying the input
// there and the output back.

#include "kernels/cuda/gpus.h"

namespace taper::gpu {

std::unique_ptr<Ffn> codedGpuFfn(const CodedBlock& block, const FfnMethod& method,
                                 const GpuInfo& gpu, const GpuPaths& paths, const Job& job);

/// Through cuBLAS. Null for BF16 on a GPU without tensor cores for it.
std::unique_ptr<Ffn> denseGpuFfn(const FfnLayers<FloatMatrix>& layers, const DenseMethod& method,
                                 const GpuInfo& gpu);

/// The peaks are those of large cuBLAS products.
Ceilings measureGpuCeilings(const GpuInfo& gpu, const Job& job);

}  // namespace taper::gpu
