#pragma once

// The kernels behind a GPU's `Compute`.

#include "kernels/cuda/passes/element_codec.h"
#include "kernels/network/operations.h"

namespace taper::gpu {

/// A warp to a row, in a grid of any size.
template <class Arguments>
struct RunRows : KernelDefaults {
  Arguments arguments;
  taper::Rows rows;

  TAPER_DEVICE void run() const;
};

/// Raises the maxima that `target` has in place of its scales. A grid of any size.
struct RaiseOperandMaxima : KernelDefaults {
  Source source;
  OperandView target;
  Span<Reading> reading;  ///< May be empty.

  TAPER_DEVICE void run() const;
};

/// A grid of any size.
struct EncodeOperand : KernelDefaults {
  Source source;
  OperandView target;
  ElementCodec codec;
  Span<Reading> reading;

  TAPER_DEVICE void run() const;
};

struct ProductSide {
  OperandView operand;
  bool lanesAreRows = true;
  std::size_t lanes = 0;
  std::size_t blockLength = 0;
};

/// A block to each square of kSide × kSide sums, row by row and then matrix by matrix. It decodes
/// a *stage* of terms of both sides into shared memory at a time, and applies their scales to each
/// stage's sums, which also keeps the tensor cores' truncation from adding up.
template <bool kOnTensorCores>
struct MultiplyOperands : KernelDefaults {
  static constexpr unsigned kSide = 64;
  static constexpr unsigned kStageTerms = 32;
  /// Floats per lane: its terms, its factor, and padding that spreads the lanes over the banks.
  static constexpr unsigned kLaneStride = kStageTerms + 4;

  ProductSide first;
  ProductSide second;
  std::size_t depth = 0;
  Values out;
  bool adds = false;

  static constexpr std::size_t sharedBytes() { return sizeof(float) * 2 * kSide * kLaneStride; }
  TAPER_DEVICE void run() const;
};

}  // namespace taper::gpu
