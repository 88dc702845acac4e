#include "engine/recipe/operand_plan.h"

#include "engine/recipe/steps/step_kinds.h"
#include "kernels/base/input_error.h"
#include "kernels/product/operands.h"

namespace taper {
namespace {

OperandPlan simulatedPlan(const SitePlan& site, Summed along) {
  const int axis = along == Summed::Columns ? 2 : 1;
  OperandPlan plan{.steps = site.steps, .simulated = site.forward()};
  plan.simulated->axes = {axis, axis};
  return plan;
}

OperandPlan operandPlanOf(const SitePlan& site, Summed forward) {
  const Quantization& quantization = site.quantization;
  if (!whyProductsCannotScale(quantization).empty()) {
    return simulatedPlan(site, forward);
  }
  const Format& format = *quantization.format;
  OperandPlan plan{.format = &format,
                   .elementSize = ElementType::holding(format).size,
                   .rounding = quantization.rule,
                   .scaling = quantization.scaling,
                   .blocksForward = site.blocksForward,
                   .policy = site.policy,
                   .steps = site.steps};
  const bool isNative =
      format.name == "fp32" || (format.name == "bf16" && plan.rounding.mode == Rounding::Even);
  return !plan.isScaled() && isNative
             ? OperandPlan{.elementSize = plan.elementSize, .steps = site.steps}
             : plan;
}

}  // namespace

TileGrid OperandPlan::gridOf(const Extents& extents, Summed summed) const {
  if (blocksForward && summed == Summed::Columns) {
    return taper::gridOf(extents, summed, 1, kTokenBlock);
  }
  if (!isScaled() || scaling.kind == Scaling::Kind::Tensor) {
    return TileGrid::single(extents.count());
  }
  const bool whole = scaling.kind == Scaling::Kind::Channel;
  return taper::gridOf(extents, summed, scaling.channels, whole ? extents.count() : scaling.length);
}

std::size_t OperandPlan::bytes(const Extents& extents, Summed summed) const {
  const std::size_t scales = isScaled() ? gridOf(extents, summed).tileCount() : 0;
  return extents.count() * elementSize + scales * kFloatSize;
}

OperandPlan planTraining(const Recipe& recipe, const SiteId& site) {
  OperandPlan plan = operandPlanOf(planSite(recipe, site, RecipeUse::Training), site.forward);
  if (plan.simulated) {
    throw InputError("recipe " + recipe.name + ": " + whyProductsCannotScale(*plan.simulated));
  }
  if (const StepKind* kind = recipe.firstStepKind()) {
    throw InputError("recipe " + recipe.name + ": training takes no " + kind->key +
                     ", whose numbers suit one set of weights");
  }
  return plan;
}

OperandPlan planInference(const Recipe& recipe, const SiteId& site) {
  if (isGradient(site.role)) {
    return OperandPlan::plain(kFloatSize);
  }
  const SitePlan own = planSite(recipe, site, RecipeUse::Inference);
  // A cache takes each token's values as they come, so their scales cannot run along the tokens.
  const Scaling::Kind kind = own.quantization.scaling.kind;
  const bool scalesCachedValues = site.forward == Summed::Rows && !recipe.followsKernels &&
                                  kind != Scaling::Kind::None && kind != Scaling::Kind::Tensor;
  const bool hasSimulatedStep = std::ranges::any_of(own.steps, [&site](const RecipeStep& step) {
    return std::ranges::count(step.kind().simulated, site.role) > 0;
  });
  OperandPlan plan = scalesCachedValues || hasSimulatedStep ? simulatedPlan(own, Summed::Columns)
                                                            : operandPlanOf(own, site.forward);
  if (recipe.calibration && site.role == Role::Weight &&
      findStep(own.steps, gptqStep()) != nullptr) {
    plan.calibration = recipe.calibration->checksum;
  }
  return plan;
}

void requireTrainable(const Recipe& recipe, std::span<const SiteId> sites) {
  for (const Role role : kRoles) {
    planTraining(recipe, SiteId::of("", role));
  }
  for (const SiteId& site : sites) {
    planTraining(recipe, site);
  }
}

std::size_t savedSizeOf(const Recipe& recipe) {
  const Tensor any{.role = Role::Activation};
  return recipe.quantizationFor(any).format->bits > 16 ? kFloatSize : kBf16Size;
}

}  // namespace taper
