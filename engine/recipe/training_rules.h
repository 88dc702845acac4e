#pragma once

#include <cstdint>

#include "engine/present/fields.h"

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

/// The part of a recipe that is about a training run as a whole.
struct TrainingRules {
  static constexpr std::uint32_t kDefaultProtection = 20;

  /// Whether the last layer and attention's products are quantized too.
  bool pure = false;
  LossScaling lossScaling;
  /// The number of steps for which a layer runs in BF16 after its gradients jump. 0 turns that off.
  std::uint32_t protectedSteps = 0;
  float jump = 8;  ///< Gradients jump when they exceed their recent maximum by this factor.

  bool operator==(const TrainingRules&) const = default;
};

const Fields<TrainingRules>& trainingRuleFields();

}  // namespace taper
