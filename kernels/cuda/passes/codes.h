#pragma once

// These kernels quantize and dequantize a slab of values. Each takes a grid of any size.

#include "kernels/cuda/passes/element_codec.h"
#include "kernels/cuda/passes/element_scales.h"
#include "kernels/cuda/passes/slab.h"
#include "kernels/device/pass.h"

namespace taper::gpu {

/// Holds a thread block's totals over all slabs. They are added in order, so sums are repeatable.
struct BlockTotals {
  ErrorSums sums;
  WorstElement worst;
};

/// Quantizes a slab with any format, scaling and rounding. `Real` is double for float64 values.
template <class Real>
struct Quantize : KernelDefaults {
  /// The bins of the errors' histogram come first, followed by those of the scaled values.
  static constexpr std::size_t kBins = 2 * MagnitudeHistogram::kBins;

  Slab slab;
  ElementCodec codec;
  ElementScales scales;
  bool unscaled = false;  ///< If set, float64 values are rounded without going through float32.
  Measure measure = Measure::Nothing;
  PassOutput output = PassOutput::Nothing;
  unsigned yieldSize = 0;
  Span<std::byte> yielded;
  Span<BlockTotals> totals;  ///< One per block.
  Span<std::uint64_t> bins;

  static constexpr std::size_t sharedBytes() {
    return kBins * sizeof(std::uint32_t) + kThreads / kLanes * sizeof(BlockTotals);
  }
  TAPER_DEVICE void run() const;
};

/// Encodes float32 values at one scale through an `encodeTable`, at the speed of memory.
struct EncodeByTable : KernelDefaults {
  Span<const float> values;
  float scale = 1;
  Span<const std::uint8_t> table;
  Span<std::uint8_t> codes;

  TAPER_DEVICE void run() const;
};

/// Decodes codes to values, with their scales taken out.
struct Decode : KernelDefaults {
  Slab slab;
  ElementScales scales;
  Span<float> outputs;

  TAPER_DEVICE void run() const;
};

}  // namespace taper::gpu
