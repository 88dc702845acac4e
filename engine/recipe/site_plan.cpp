#include "engine/recipe/site_plan.h"

#include <algorithm>

#include "engine/present/text.h"
#include "kernels/formats/catalog.h"
#include "kernels/product/operands.h"

namespace taper {
namespace {

Settings operandSettings(const Recipe& recipe, const Tensor& tensor, SiteKind kind) {
  // Weight gradients go into no product, so only a format that is set for their role rounds them.
  if (tensor.role == Role::WeightGradient) {
    const auto own = recipe.roles.find(Role::WeightGradient);
    return own != recipe.roles.end() && own->second.format ? own->second : Settings{.keep = true};
  }
  Settings settings = recipe.settingsFor(tensor);
  settings.axes.reset();
  const bool staysWide = kind == SiteKind::HighPrecision && !recipe.training.pure &&
                         !settings.keep.value_or(false) && settings.formatOrDefault().bits < 16 &&
                         !recipe.namesFormatOf(tensor.name);
  return staysWide ? Settings{.format = &formatNamed("bf16")} : settings;
}

}  // namespace

SiteId SiteId::of(const std::string& layer, Role role, SiteKind kind) {
  constexpr std::array kEndings{".weight", ".input", ".grad_output", ".weight.grad"};
  const bool applies = kind != SiteKind::Hidden || role == Role::Activation;
  return {layer, layer + kEndings.at(static_cast<std::size_t>(role)), role,
          applies ? kind : SiteKind::Ordinary};
}

Quantization SitePlan::forward() const {
  Quantization own = quantization;
  own.scaling = blocksForward ? Scaling{Scaling::Kind::Block, 1, kTokenBlock} : own.scaling;
  return own;
}

SitePlan planSite(const Recipe& recipe, const Tensor& tensor, SiteKind kind, RecipeUse use) {
  const bool isOperand = kind != SiteKind::Stored;
  Settings settings =
      isOperand ? operandSettings(recipe, tensor, kind) : recipe.settingsFor(tensor);
  if (use == RecipeUse::Inference) {
    settings.timing.reset();
  }
  SitePlan plan{recipe.stepsFor(tensor.name),
                resolve(settings, tensor, isOperand ? tensor.role : recipe.roleOf(tensor))};
  plan.policy = scalePolicyOf(settings, plan.quantization);

  // As in block FP8, tiles are for weights, and each token has scales of its own.
  Scaling& scaling = plan.quantization.scaling;
  if (isOperand && tensor.role != Role::Weight && scaling.kind == Scaling::Kind::Tile) {
    scaling = {Scaling::Kind::Block, 1, scaling.length};
  }
  // A fused FFN cannot wait for the amax of all its hidden values.
  const bool isInBlocks = scaling.kind == Scaling::Kind::Block && scaling.length <= kTokenBlock;
  plan.blocksForward =
      kind == SiteKind::Hidden && (use == RecipeUse::Training || recipe.followsKernels) &&
      plan.policy.followsAmax() && !isInBlocks && whyProductsCannotScale(plan.quantization).empty();
  return plan;
}

bool isRoundedByDefault(const Tensor& tensor, const Recipe& recipe) {
  return isUsuallyQuantized(tensor.kind) || recipe.namesFormatOf(tensor.name) ||
         (tensor.kind == TensorKind::Head && recipe.training.pure);
}

std::string whyProductsCannotScale(const Quantization& quantization) {
  const ScaleKind kind = quantization.format->scaleKind;
  if (kind == ScaleKind::Nv || kind == ScaleKind::Hif4) {
    return "training has no scales in two levels, as " + quantization.format->label +
           " needs; use an MX format, or blocks of e2m1";
  }
  if (quantization.clip.kind != Clip::Kind::Amax) {
    return "training scales by amax, not by " + quantization.clip.text() +
           "; a larger target clips too";
  }
  return {};
}

std::vector<std::string> unusedPatternNotes(std::span<const Recipe> recipes,
                                            std::span<const SiteId> sites) {
  std::vector<std::string> notes;
  for (const Recipe& recipe : recipes) {
    for (const Override& entry : recipe.overrides) {
      const bool namesLayer = std::ranges::count(sites, entry.pattern, &SiteId::layer) > 0;
      const std::string note = "'" + entry.pattern + "' matches none of the network's tensors" +
                               (namesLayer ? " (that layer's are '" + entry.pattern + ".*')" : "");
      const auto matches = [&](const SiteId& site) { return entry.appliesTo(site.name); };
      if (std::ranges::none_of(sites, matches)) {
        addOnce(notes, note);
      }
    }
  }
  return notes;
}

}  // namespace taper
