#pragma once

// The trainer and the memory model have these choices in common.

#include "engine/network/transformer_shape.h"
#include "engine/present/fields.h"

namespace taper {

enum class OptimizerKind : std::uint8_t { AdamW, Sgd };

/// The size of a network that is trained from scratch. The defaults are the transformer's.
struct NetworkSize {
  std::size_t layers = 4;
  std::size_t width = 128;
  std::size_t heads = 4;
  std::size_t context = 64;
  BlockKind activation{Activation::Gelu, false};

  TransformerShape transformer(std::size_t vocabulary, FfnMode mode = FfnMode::Fused) const {
    return TransformerShape::plain(vocabulary, context, layers, heads,
                                   {width, 4 * width, width, activation, false, mode});
  }
};

inline FieldInfo optimizerInfo() {
  return {"optimizer", "Optimizer", "AdamW, or SGD with momentum", {"adamw", "sgd"}};
}

inline FieldInfo ffnModeInfo() {
  return {
      "ffn",
      "FFN",
      "Fused goes from the first products straight to the hidden values' codes; recompute saves "
      "only the input, and works the rest out again",
      {"fused", "unfused", "recompute"}};
}

}  // namespace taper
