#pragma once

// These functions describe the layers of the models whose memory can be computed.

#include "engine/memory/memory_counter.h"
#include "engine/network/transformer_shape.h"

namespace taper {

/// With `flash`, attention saves one number per row, not its probabilities, as FlashAttention does.
ModelOutline transformerOutline(const TransformerShape& shape, bool flash = false);
/// The batch size of this outline counts series.
ModelOutline mixerOutline(const MixerShape& shape);
/// The batch size of this outline counts tokens.
ModelOutline blockOutline(const FeedForwardShape& shape);
ModelOutline convNetOutline(const ConvNetShape& shape);

struct ResNetRun {
  std::size_t height = 224;
  std::size_t width = 224;
  /// Whether convolutions save the matrix of their windows, as Taper's do. PyTorch's save images.
  bool unfolds = false;
  bool hasOwnNames = false;  ///< Whether layers are named as in a Hugging Face checkpoint.
};

ModelOutline resNetOutline(const ResNetShape& shape, const ResNetRun& run);

}  // namespace taper
