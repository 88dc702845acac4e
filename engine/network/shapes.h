#pragma once

// The sizes of the networks, which both the trainer and the memory model go by.

#include <cstddef>
#include <cstdint>

#include "engine/ffn/block_choice.h"
#include "kernels/network/operations.h"

namespace taper {

/// How a feed-forward block trains.
enum class FfnMode : std::uint8_t {
  /// Activation, gate, scaling and encoding are one pass, from the first products' outputs straight
  /// to the hidden values' codes.
  Fused,
  Unfused,    ///< Each is a pass of its own, whose result is stored, as in a framework.
  Recompute,  ///< Fused, but only the input is saved, and the backward pass starts from it again.
};

struct FeedForwardShape {
  std::size_t width = 0;
  std::size_t hidden = 0;
  std::size_t outputs = 0;
  BlockKind kind{Activation::Gelu, false};
  bool biased = false;
  FfnMode mode = FfnMode::Fused;
  double sigma = 0.02;  ///< Of the first weights.
};

/// Pre-norm layers, learned positions and an untied head.
struct TransformerShape {
  std::size_t vocabulary = 0;
  std::size_t context = 0;
  std::size_t layers = 0;
  std::size_t heads = 0;
  FeedForwardShape ffn;

  std::size_t width() const { return ffn.width; }
};

/// A stem, residual blocks of two 3×3 convolutions, an average over the pixels, and a head.
struct ConvNetShape {
  std::size_t imageHeight = 0;
  std::size_t imageWidth = 0;
  std::size_t imageChannels = 0;
  std::size_t classes = 0;
  std::size_t blocks = 0;
  std::size_t channels = 0;
  float momentum = 0.1F;  ///< Of the running statistics.

  /// The stem strides so as to leave 16 pixels a side at most.
  op::Windows stem() const {
    const std::size_t stride = divideRoundingUp(std::max(imageHeight, imageWidth), 16);
    return {imageHeight, imageWidth, imageChannels, 2 * stride + 1, stride};
  }
  op::Windows inner() const { return {stem().down(), stem().across(), channels}; }
};

}  // namespace taper
