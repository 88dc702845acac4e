#pragma once

#include <cstdint>

#include "engine/present/fields.h"
#include "kernels/base/index_range.h"
#include "kernels/formats/catalog.h"

namespace taper {

/// The factor by which the loss is multiplied before the backward pass.
struct LossScaling {
  enum class Kind : std::uint8_t {
    None,
    Static,
    Dynamic,   ///< The scale is halved on overflow, and doubled after `window` clean steps.
    Adaptive,  ///< Like `Dynamic`, but from 2^32, and with a window that grows and shrinks.
  };

  Kind kind = Kind::None;
  float scale = 1;  ///< The initial scale.
  std::uint32_t window = 0;

  static LossScaling dynamic(std::uint32_t steps = 2000) { return {Kind::Dynamic, 0x1p16F, steps}; }
  static LossScaling adaptive() { return {Kind::Adaptive, 0x1p32F}; }

  bool operator==(const LossScaling&) const = default;
};

/// How the matrices that last from step to step are held. Vectors and LoRA's adapters stay in FP32.
struct StorageRules {
  const Format* weights = &formatNamed("fp32");  ///< The master weights, and their moving average.
  const Format* gradients = weights;
  const Format* momentum = weights;
  const Format* variance = weights;  ///< Adam's second moment.
  std::size_t block =
      128;  ///< This many consecutive values share a scale, where a format needs one.
  /// If this is not set, what gathers many small changes is rounded stochastically, so that they do
  /// not vanish: the weights, the variance, and gradients that add up.
  bool roundsToNearest = false;

  /// Formats with FP32's range need no scales.
  static bool isScaled(const Format& format) { return format.largest < 0x1p64; }
  std::size_t bytes(const Format& format, std::size_t count) const {
    return count * format.bits / 8 +
           (isScaled(format) ? divideRoundingUp(count, block) * sizeof(float) : 0);
  }
  bool operator==(const StorageRules&) const = default;
};

/// How weights in a block format of 4 bits serve the backward pass.
enum class WeightBlocks : std::uint8_t {
  TwoWay,   ///< They are rounded again, in blocks along the other axis.
  Square,   ///< One rounding in square blocks serves both passes. HiF4 has no such blocks.
  Forward,  ///< The backward pass takes the forward pass's codes.
};

/// The part of a recipe that is about a training run as a whole.
struct TrainingRules {
  static constexpr std::uint32_t kDefaultProtection = 20;

  /// Whether the last layer and attention's products are quantized too.
  bool pure = false;
  LossScaling lossScaling;
  /// The number of steps for which a layer runs in BF16 after its gradients jump. 0 turns that off.
  std::uint32_t protectedSteps = 0;
  float jump = 8;  ///< Gradients jump when they exceed their recent maximum by this factor.

  WeightBlocks weightBlocks = WeightBlocks::TwoWay;
  /// Whether the 4-bit operands of a weight gradient's product go through a Hadamard transform.
  bool mixesTokens = false;
  float wideShare = 0;  ///< This share of a network's blocks, the last ones, trains in BF16.
  StorageRules storage;

  bool operator==(const TrainingRules&) const = default;
};

const Fields<TrainingRules>& trainingRuleFields();

/// Returns the texts that a recipe file has. The rules of storage and of 4 bits are left out where
/// they have their defaults, so that a recipe without them is the same file as ever.
FieldTexts storedTextsOf(const TrainingRules& rules);

}  // namespace taper
