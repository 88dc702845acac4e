#pragma once

// These structs give the sizes of the networks, for both the trainer and the memory model.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/network/block_kind.h"
#include "kernels/network/operations.h"

namespace taper {

/// How a feed-forward block trains.
enum class FfnMode : std::uint8_t {
  /// Activation, gate, scaling and encoding are one pass, from the first products' outputs straight
  /// to the hidden values' codes.
  Fused,
  Unfused,    ///< Each of those is a pass of its own, whose result is stored, as in a framework.
  Recompute,  ///< Fused, but only the input is saved, and the backward pass starts from it again.
};

/// The suffixes that follow a block's name in the names of its layers.
struct FeedForwardNames {
  std::string gate = ".gate";
  std::string up = ".up";
  std::string down = ".down";
};

struct FeedForwardShape {
  std::size_t width = 0;
  std::size_t hidden = 0;
  std::size_t outputs = 0;
  BlockKind kind{Activation::Gelu, false};
  bool biased = false;
  FfnMode mode = FfnMode::Fused;
  double sigma = 0.02;      ///< The standard deviation of the initial weights.
  bool sharesInput = true;  ///< Whether the gate takes the same codes as the up product.
  FeedForwardNames names;
  /// Whether the up layer gives the gate too, as the first half of its outputs.
  bool joinsGate = false;
};

struct NormShape {
  bool centres = true;  ///< Whether the mean is subtracted. If not, the norm is RMSNorm.
  bool biased = false;
  float epsilon = op::kNormEpsilon;
  float gainOffset = 0;  ///< Added to the stored gains. Gemma stores them less one.
};

/// One of TinyTimeMixer's layers, which sees a series as `patches` patches of `width` values.
struct MixerLayerShape {
  std::string name;
  std::size_t patches = 0;
  std::size_t width = 0;
};

/// TinyTimeMixer, which forecasts each series from its own past alone.
struct MixerShape {
  std::size_t context = 0;
  std::size_t horizon = 0;
  std::size_t patchLength = 0;
  std::size_t width = 0;
  std::size_t decoderWidth = 0;
  std::vector<MixerLayerShape> encoder;
  std::vector<MixerLayerShape> decoder;
  std::size_t expansion = 2;
  bool gated = true;
  Activation activation = Activation::Gelu;
  FfnMode mode = FfnMode::Fused;
  float normEpsilon = op::kNormEpsilon;
  float varianceFloor = 1e-5F;  ///< Added to the variance of each series.

  std::size_t patches() const { return context / patchLength; }
  FeedForwardShape mlp(std::size_t size) const {
    FeedForwardShape shape{size, expansion * size, size, {activation, false}, true, mode};
    shape.names = {"", ".fc1", ".fc2"};
    return shape;
  }
};

/// A ResNet as transformers builds it. The default is ResNet-50.
struct ResNetShape {
  /// One convolution. `stride` and `shrink` say by how much it shrinks the image, and by how much
  /// the layers before it have.
  struct Convolution {
    std::size_t inputs = 0;
    std::size_t outputs = 0;
    std::size_t kernel = 1;
    std::size_t stride = 1;
    std::size_t shrink = 1;

    op::Windows windows(std::size_t height, std::size_t width) const {
      return {divideRoundingUp(height, shrink), divideRoundingUp(width, shrink), inputs, kernel,
              stride};
    }
  };

  struct Block {
    std::size_t stage = 0;
    std::size_t index = 0;  ///< Its place within its stage.
    std::optional<Convolution> shortcut;
    std::vector<Convolution> path;

    std::string name() const;
  };

  std::size_t channels = 3;
  std::size_t stemWidth = 64;
  std::vector<std::size_t> widths{256, 512, 1024, 2048};
  std::vector<std::size_t> depths{3, 4, 6, 3};
  bool hasBottlenecks = true;
  bool shrinksInFirstStage = false;
  float momentum = 0;  ///< That of batch norm. At 0 the running statistics serve every pass.
  std::size_t classes = 1000;

  Convolution stem() const { return {channels, stemWidth, 7, 2}; }
  /// Returns max pooling's windows, which follow the stem.
  Convolution pooling() const { return {stemWidth, stemWidth, 3, 2, 2}; }
  std::vector<Block> blocks() const;
};

/// A stem, residual blocks of two 3×3 convolutions, an average over the pixels, and a head.
struct ConvNetShape {
  std::size_t imageHeight = 0;
  std::size_t imageWidth = 0;
  std::size_t imageChannels = 0;
  std::size_t classes = 0;
  std::size_t blocks = 0;
  std::size_t channels = 0;
  float momentum = 0.1F;  ///< The momentum of batch normalization's running statistics.

  /// Returns the stem's windows, whose stride leaves at most 16 pixels a side.
  op::Windows stem() const {
    const std::size_t stride = divideRoundingUp(std::max(imageHeight, imageWidth), 16);
    return {imageHeight, imageWidth, imageChannels, 2 * stride + 1, stride};
  }
  op::Windows inner() const { return {stem().down(), stem().across(), channels}; }
};

}  // namespace taper
