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
  if (!hasPlainScales(quantization)) {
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

OperandPlan packedPlanOf(const SitePlan& own, const SiteId& site, const TrainingRules& rules) {
  const Quantization& quantization = own.quantization;
  const Format& format = *quantization.format;
  OperandPlan plan{.format = &format,
                   .elementSize = 1,
                   .rounding = quantization.rule,
                   .scaling = quantization.scaling,
                   .policy = {own.policy.rule},
                   .isPacked = true};
  if (format.scaleKind == ScaleKind::Nv) {
    using enum AmaxRule::Kind;
    plan.policy.rule = {quantization.globalScale ? Fixed : Target,
                        quantization.globalScale.value_or(nvGlobalScale(1))};
  }
  if (site.role != Role::Weight) {
    plan.mixesRows = rules.mixesTokens && site.kind != SiteKind::HighPrecision &&
                     site.role != Role::WeightGradient;
  } else if (rules.weightBlocks == WeightBlocks::Square && format.scaleKind != ScaleKind::Hif4) {
    plan.scaling = {Scaling::Kind::Tile, plan.scaling.length, plan.scaling.length};
  } else {
    plan.keepsForwardCodes = rules.weightBlocks == WeightBlocks::Forward;
  }
  return plan;
}

OperandPlan trainablePlanOf(SitePlan own, const SiteId& site, const TrainingRules& rules) {
  // Steps and clipping suit a layer's weights and inputs, and mean nothing for its gradients.
  own.steps = isGradient(site.role) ? RecipeSteps() : withParameters(own.steps);
  Quantization& quantization = own.quantization;
  quantization.clip = isGradient(site.role) ? Clip() : quantization.clip;
  if (!own.steps.empty() || quantization.clip.kind != Clip::Kind::Amax) {
    OperandPlan plan = simulatedPlan(own, site.forward);
    plan.undoesSteps = true;
    return plan;
  }
  const Format& format = *quantization.format;
  const bool hasHistory = format.scaleKind == ScaleKind::Mx && !own.policy.followsAmax();
  return isPackedInTraining(format) && !hasHistory ? packedPlanOf(own, site, rules)
                                                   : operandPlanOf(own, site.forward);
}

}  // namespace

TileGrid OperandPlan::gridOf(const Extents& extents, Summed summed) const {
  if (blocksForward && summed == Summed::Columns) {
    return taper::gridOf(extents, summed, 1, kTokenBlock);
  }
  if (!isScaled() || scaling.kind == Scaling::Kind::Tensor) {
    return TileGrid::single(extents.count());
  }
  summed = keepsForwardCodes ? Summed::Columns : summed;
  const bool whole = scaling.kind == Scaling::Kind::Channel;
  return taper::gridOf(extents, summed, scaling.channels, whole ? extents.count() : scaling.length);
}

std::size_t OperandPlan::bytes(const Extents& extents, Summed summed) const {
  const std::size_t scales = isScaled() ? gridOf(extents, summed).tileCount() : 0;
  if (isPacked) {
    return divideRoundingUp(extents.count(), 2) + scales * scaleBits(format->scaleKind) / 8 +
           (format->scaleKind == ScaleKind::Nv ? kFloatSize : 0);
  }
  return extents.count() * elementSize + scales * kFloatSize;
}

std::size_t OperandPlan::servedBytes(const Extents& extents) const {
  Quantization own{.format = simulated ? simulated->format : format,
                   .scaling = simulated ? simulated->scaling : scaling,
                   .axes = {1, 1}};
  if (own.format == nullptr) {
    return extents.count() * elementSize;
  }
  if (own.scaling.kind == Scaling::Kind::Tensor) {
    own.scaling = {Scaling::Kind::None};
  }
  return quantizedBytes({extents.allRows(), extents.columns}, own) -
         (own.format->scaleKind == ScaleKind::Nv ? kFloatSize : 0);
}

OperandPlan planTraining(const Recipe& recipe, const SiteId& site) {
  return trainablePlanOf(planSite(recipe, site, RecipeUse::Training), site, recipe.training);
}

OperandPlan planDistillation(const Recipe& recipe, const SiteId& site) {
  if (isGradient(site.role)) {
    return OperandPlan::plain(site.role == Role::WeightGradient ? kFloatSize : savedSizeOf(recipe));
  }
  return trainablePlanOf(planSite(recipe, site, RecipeUse::Inference), site,
                         {.weightBlocks = WeightBlocks::Forward});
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

OperandPlan planOperand(const Recipe& recipe, const SiteId& site, RecipeUse use) {
  constexpr std::array kPlanners{planTraining, planInference, planDistillation};
  return kPlanners.at(static_cast<std::size_t>(use))(recipe, site);
}

std::size_t savedSizeOf(const Recipe& recipe) {
  const Tensor any{.role = Role::Activation};
  return recipe.quantizationFor(any).format->bits > 16 ? kFloatSize : kBf16Size;
}

}  // namespace taper
