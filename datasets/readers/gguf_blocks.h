#pragma once

// GGUF's simple block types: 32 values share an FP16 scale, and in some an FP16 offset.

#include "datasets/io/byte_source.h"

namespace taper {

struct GgufBlock {
  static constexpr std::size_t kValues = 32;

  std::size_t bits = 8;  ///< 4, 5 or 8.
  bool hasOffset = false;

  std::size_t bytes() const { return (hasOffset ? 4 : 2) + kValues * bits / 8; }
};

/// The blocks' values, as float32.
ByteOpener decodedBlocks(ByteOpener open, GgufBlock block, bool isBigEndian);

}  // namespace taper
