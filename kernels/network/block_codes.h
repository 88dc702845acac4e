#pragma once

#include "kernels/network/compute.h"

// Training in the block formats of 4 bits. A tensor is held as packed codes with the format's own
// scales, and each product takes a passing copy in BF16, which holds every such value exactly.

namespace taper {

struct BlockEncoding {
  Codec codec;
  TileGrid blocks;
  Summed along = Summed::Columns;  ///< The axis along which the blocks run, unless they are square.
  /// For MX, the rule of each block's scale. For NVFP4, that of the global scale.
  AmaxRule scale;
};

/// Quantizes a source that fills the rule's grid, and adds its counts to `statistics`.
Operand encodeBlocks(Compute& compute, const Source& source, const BlockEncoding& rule, Use use,
                     std::span<SiteStatistics> statistics);

/// Returns an operand that `Compute` can read. One without `blocks` is returned as it is.
Operand expanded(Compute& compute, Operand operand);

/// Returns the values in FP32, after `op::MixRows` or with it undone.
Array mixedRows(Compute& compute, const Array& values, bool undoes = false);

/// Does `Compute::multiply` for any operands. It expands their blocks, and if only one of them has
/// mixed rows, it undoes that.
void multiplyInto(Compute& compute, const Operand& first, const Operand& second, const Array& out,
                  bool adds);

}  // namespace taper
