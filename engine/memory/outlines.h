#pragma once

// The layers of the models whose memory can be worked out.

#include "engine/memory/ledger.h"
#include "engine/network/shapes.h"

namespace taper {

/// With `flash`, attention saves one figure per row, not its probabilities, as FlashAttention does.
ModelOutline languageModelOutline(const TransformerShape& shape, bool flash = false);
/// A batch is so many series.
ModelOutline mixerOutline(const MixerShape& shape);
/// A batch is so many tokens.
ModelOutline blockOutline(const FeedForwardShape& shape);
ModelOutline convNetOutline(const ConvNetShape& shape);
/// As torchvision has it, on 224×224 images.
ModelOutline resnet50Outline();

}  // namespace taper
