#pragma once

// These functions make the networks. Each network adds its parameters and sites to `parts`.

#include "engine/network/network.h"
#include "engine/network/transformer_shape.h"

namespace taper {

/// The transformer takes a row of 32-bit tokens per sequence, or images as `makeResNet` does. It
/// gives logits for each next token, or as an encoder for each sequence.
std::unique_ptr<StagedNetwork> makeTransformer(NetworkContext& net, const TransformerShape& shape);

/// The ResNet takes a matrix for each image, with a row for each line and the channels of each
/// pixel together. It gives each image's logits. Its batch normalization keeps its running
/// statistics.
std::unique_ptr<StagedNetwork> makeResNet(NetworkContext& net, const ResNetShape& shape);

/// The mixer takes a row of past values for each series, and gives a row of forecasts.
std::unique_ptr<StagedNetwork> makeMixer(NetworkContext& net, const MixerShape& shape);

/// This network takes a row per pixel and a column per channel, and gives each image's logits.
std::unique_ptr<Network> makeConvNet(NetworkContext& net, const ConvNetShape& shape);

/// This network is a single feed-forward block.
std::unique_ptr<Network> makeBlockNetwork(NetworkContext& net, const FeedForwardShape& shape);

}  // namespace taper
