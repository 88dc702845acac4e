#pragma once

#include "engine/recipe/site_plan.h"
#include "kernels/network/array.h"

namespace taper {

/// How a network carries out a `SitePlan`: what it stores, and which scales its products apply.
struct OperandPlan {
  const Format* format = nullptr;  ///< Null for plain FP32 or BF16.
  std::size_t elementSize = kFloatSize;
  RoundingRule rounding;
  Scaling scaling{Scaling::Kind::None};
  bool blocksForward = false;  ///< Blocks of 128 replace `scaling` where the columns are summed.
  ScalePolicy policy;
  /// Whether it is held as `BlockCodes`. Only training does that, and only then do the next two
  /// count.
  bool isPacked = false;
  bool keepsForwardCodes =
      false;  ///< Whether a sum over the rows takes the blocks of one over the columns.
  bool mixesRows = false;  ///< Whether the rows are mixed before they are rounded for such a sum.
  RecipeSteps steps;
  /// Set if no device can choose the scales or apply the steps. The CPU then rounds the values,
  /// which reach their product as codes where they can, and else in FP32. Its axes are those of a
  /// stack of matrices.
  std::optional<Quantization> simulated;
  /// In training, the steps are undone after the simulated rounding. So the backward pass needs to
  /// know of neither, and its gradient goes straight through them.
  bool undoesSteps = false;
  std::string
      calibration;  ///< Under GPTQ, the checksum of the data that the weights are fitted to.

  static OperandPlan plain(std::size_t size) { return {.elementSize = size}; }

  bool isPlain(std::size_t size) const { return format == nullptr && elementSize == size; }
  bool isScaled() const { return scaling.kind != Scaling::Kind::None; }
  /// Whether a step keeps some values out of the rounding, so that codes cannot hold the tensor.
  bool setsValuesAside() const {
    return std::ranges::any_of(
        steps, [](const RecipeStep& step) { return !step.kind().simulated.empty(); });
  }
  bool hasOneScale() const {
    return !simulated && !blocksForward && (!isScaled() || scaling.kind == Scaling::Kind::Tensor);
  }
  bool followsAmax() const { return isScaled() && policy.followsAmax(); }

  TileGrid gridOf(const Extents& extents, Summed summed) const;
  /// Returns whether one set of codes serves products that sum over rows and over columns alike.
  bool servesBothWays(const Extents& extents) const {
    return !mixesRows && gridOf(extents, Summed::Columns) == gridOf(extents, Summed::Rows);
  }
  /// Returns the size of the elements and their scales together.
  std::size_t bytes(const Extents& extents, Summed summed) const;
  /// Returns their size where a model is served: packed, even if Taper only simulates the rounding.
  /// A scale that the whole tensor shares is left out.
  std::size_t servedBytes(const Extents& extents) const;

  bool operator==(const OperandPlan&) const = default;
};

/// Whether training holds a format as packed `BlockCodes`.
inline bool isPackedInTraining(const Format& format) {
  return format.bits == 4 && format.isBlockFormat();
}

/// These two plan a site for training, and for `RecipeUse::Distillation`. They leave GPTQ out.
OperandPlan planTraining(const Recipe& recipe, const SiteId& site);
OperandPlan planDistillation(const Recipe& recipe, const SiteId& site);

/// Plans a site for inference under any recipe. A tensor's own amax scales it, whatever the timing.
OperandPlan planInference(const Recipe& recipe, const SiteId& site);
OperandPlan planOperand(const Recipe& recipe, const SiteId& site, RecipeUse use);

/// Returns the element size of the other tensors that are saved for the backward pass. It is that
/// of BF16, unless the recipe's activations are wider.
std::size_t savedSizeOf(const Recipe& recipe);

}  // namespace taper
