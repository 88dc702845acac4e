#pragma once

// Feed-forward blocks on the processor, with the code path that is in use when they are made.

#include <memory>

#include "kernels/ffn/ffn.h"

namespace taper {

/// Builds a block of coded weights. `hasFastWeights` must hold for every matrix's format.
std::unique_ptr<Ffn> codedCpuFfn(const CodedBlock& block, const FfnMethod& method, const Job& job);

/// Builds a oneDNN block with prepacked weights, or null if it lacks BF16, as without AVX-512.
std::unique_ptr<Ffn> denseCpuFfn(const FfnLayers<FloatMatrix>& layers, const DenseMethod& method);

/// Measuring the read bandwidth takes this much memory, which is far more than any cache holds.
constexpr std::size_t kRooflineBytes = std::size_t{1} << 29;

/// Measures the CPU's peak rates on all threads, as the best of several tries, in under a second.
Roofline measureCpuRoofline(const Job& job);

}  // namespace taper
