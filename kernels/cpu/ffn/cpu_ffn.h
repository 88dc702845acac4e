#pragma once

// Feed-forward blocks on the processor, with the code path that is in use when they are made.

#include <memory>

#include "kernels/ffn/ffn.h"

namespace taper {

/// Every matrix's format must have a `ByteCode`.
std::unique_ptr<Ffn> codedCpuFfn(const CodedBlock& block, const FfnMethod& method, const Job& job);

/// Through oneDNN, with prepacked weights. Null for BF16 where oneDNN has none, as without AVX-512.
std::unique_ptr<Ffn> denseCpuFfn(const FfnLayers<FloatMatrix>& layers, const DenseMethod& method);

/// The memory that measuring the ceilings takes: far more than any cache.
constexpr std::size_t kCeilingBytes = std::size_t{1} << 29;

/// The best of several tries on all threads, which takes about half a second.
Ceilings measureCpuCeilings(const Job& job);

}  // namespace taper
