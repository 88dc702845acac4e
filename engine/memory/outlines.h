#pragma once

// The layers of the models whose memory can be worked out. Tensors have the trainer's names.

#include "engine/memory/ledger.h"
#include "engine/network/shapes.h"

namespace taper {

/// The trainer's transformer, with what published ones add to it.
struct LanguageModelShape {
  TransformerShape transformer;
  std::size_t keyHeads = 0;
  std::size_t headSize = 0;
  std::size_t positions = 0;  ///< Learned ones; 0 for rotary.
  bool tiedHead = false;
  bool biasedNorms = false;
  bool biasedQkv = false;
  bool biasedOutput = false;
  /// Attention saves one figure per row, not its probabilities, as FlashAttention does.
  bool flash = false;

  static LanguageModelShape of(const TransformerShape& shape) {
    return {shape, shape.heads, shape.width() / shape.heads, shape.context};
  }
};

ModelOutline languageModelOutline(const LanguageModelShape& shape);
/// A batch is so many tokens.
ModelOutline blockOutline(const FeedForwardShape& shape);
ModelOutline convNetOutline(const ConvNetShape& shape);
/// As torchvision has it, on 224×224 images.
ModelOutline resnet50Outline();

}  // namespace taper
