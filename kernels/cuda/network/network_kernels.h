#pragma once

// These kernels implement `Compute` on a GPU.

#include "kernels/cuda/passes/element_codec.h"
#include "kernels/network/operations.h"

namespace taper::gpu {

/// Runs an operation with one warp per row. The grid may have any size.
template <class Arguments>
struct RunRows : KernelDefaults {
  Arguments arguments;
  taper::Rows rows;

  TAPER_DEVICE void run() const;
};

/// Raises each tile's maximum, which is kept in `target.scales`. The grid may have any size.
struct RaiseOperandMaxima : KernelDefaults {
  Source source;
  OperandView target;
  Span<SiteStatistics> statistics;  ///< May be empty.

  TAPER_DEVICE void run() const;
};

/// Scales and rounds the source into `target`. The grid may have any size.
struct EncodeOperand : KernelDefaults {
  Source source;
  OperandView target;
  ElementCodec codec;
  Span<SiteStatistics> statistics;

  TAPER_DEVICE void run() const;
};

struct ProductSide {
  OperandView operand;
  bool lanesAreRows = true;
  std::size_t lanes = 0;
  std::size_t blockLength = 0;
};

/// Each thread block computes a square of kSide × kSide sums, row by row and then matrix by matrix.
/// It decodes a *stage* of both sides' terms into shared memory at a time, and applies their scales
/// to each stage's sums, which also keeps the tensor cores' truncation from adding up.
template <bool kOnTensorCores>
struct MultiplyOperands : KernelDefaults {
  static constexpr unsigned kSide = 64;
  static constexpr unsigned kStageTerms = 32;
  /// A lane takes this many floats: its terms, its factor, and padding against bank conflicts.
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
