#pragma once

// These functions make the networks. Each network adds its parameters and sites to `parts`.

#include "engine/network/network_context.h"
#include "engine/network/shapes.h"

namespace taper {

/// The transformer takes a row of 32-bit tokens per sequence, and gives next-token logits.
std::unique_ptr<StagedNetwork> makeTransformer(NetworkContext& net, const TransformerShape& shape);

/// The mixer takes a row of past values for each series, and gives a row of forecasts.
std::unique_ptr<StagedNetwork> makeMixer(NetworkContext& net, const MixerShape& shape);

/// This network takes a row per pixel and a column per channel, and gives each image's logits.
std::unique_ptr<Network> makeConvNet(NetworkContext& net, const ConvNetShape& shape);

/// This network is a single feed-forward block.
std::unique_ptr<Network> makeBlockNetwork(NetworkContext& net, const FeedForwardShape& shape);

}  // namespace taper
