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
  // Only inference uses `steps` and `simulated`.
  RecipeSteps steps;
  /// Set if no device can choose the scales or apply the steps. The CPU then rounds the values,
  /// which reach their product as codes where they can, and else in FP32. Its axes are those of a
  /// stack of matrices.
  std::optional<Quantization> simulated;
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
    return !blocksForward && (!isScaled() || scaling.kind == Scaling::Kind::Tensor);
  }
  bool followsAmax() const { return isScaled() && policy.followsAmax(); }

  TileGrid gridOf(const Extents& extents, Summed summed) const;
  /// Returns whether one set of codes serves products that sum over rows and over columns alike.
  bool servesBothWays(const Extents& extents) const {
    return gridOf(extents, Summed::Columns) == gridOf(extents, Summed::Rows);
  }
  /// Returns the size of the elements and their scales together.
  std::size_t bytes(const Extents& extents, Summed summed) const;

  bool operator==(const OperandPlan&) const = default;
};

/// Plans a site for training. Throws InputError if the recipe asks for what training cannot do.
OperandPlan planTraining(const Recipe& recipe, const SiteId& site);
/// Plans a site for inference under any recipe. A tensor's own amax scales it, whatever the timing.
OperandPlan planInference(const Recipe& recipe, const SiteId& site);
/// Throws InputError if `planTraining` would, for any role or any of these sites.
void requireTrainable(const Recipe& recipe, std::span<const SiteId> sites = {});
/// Returns the element size of the other tensors that are saved for the backward pass. It is that
/// of BF16, unless the recipe's activations are wider.
std::size_t savedSizeOf(const Recipe& recipe);

}  // namespace taper
