#pragma once

// The networks that train and run here. Each adds its parameters and sites to `parts`.

#include "engine/network/parts.h"
#include "engine/network/shapes.h"

namespace taper {

/// Takes 32-bit tokens, a sequence to a row, and gives each token's logits for the next.
std::unique_ptr<StagedNetwork> makeTransformer(Parts& parts, const TransformerShape& shape);

/// Takes a row of past values for each series, and gives a row of its future.
std::unique_ptr<StagedNetwork> makeMixer(Parts& parts, const MixerShape& shape);

/// Takes a row per pixel and a column per channel, and gives each image's logits.
std::unique_ptr<Network> makeConvNet(Parts& parts, const ConvNetShape& shape);

/// One feed-forward block.
std::unique_ptr<Network> makeBlockNetwork(Parts& parts, const FeedForwardShape& shape);

}  // namespace taper
