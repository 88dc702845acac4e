#include "engine/recipe/site_plan.h"

#include <algorithm>
#include <cmath>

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

/// Returns a layer's name up to and with its first part that is a number, or "" if it has none.
std::string blockOf(const std::string& layer) {
  for (std::size_t begin = 0, end = layer.find('.'); end != std::string::npos;
       begin = end + 1, end = layer.find('.', begin)) {
    if (end > begin && layer.find_first_not_of("0123456789", begin) == end) {
      return layer.substr(0, end + 1);
    }
  }
  return {};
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
      plan.policy.followsAmax() && !isInBlocks && hasPlainScales(plan.quantization);
  return plan;
}

bool isRoundedByDefault(const Tensor& tensor, const Recipe& recipe) {
  return isUsuallyQuantized(tensor.kind) || recipe.namesFormatOf(tensor.name) ||
         (tensor.kind == TensorKind::Head && recipe.training.pure);
}

bool hasPlainScales(const Quantization& quantization) {
  const ScaleKind kind = quantization.format->scaleKind;
  return kind != ScaleKind::Nv && kind != ScaleKind::Hif4 &&
         quantization.clip.kind == Clip::Kind::Amax;
}

Recipe withWideLastBlocks(Recipe recipe, std::span<const SiteId> sites) {
  if (recipe.training.wideShare == 0 || recipe.all.formatOrDefault().bits >= 16) {
    return recipe;
  }
  std::vector<std::string> blocks;
  for (const SiteId& site : sites) {
    const std::string block = blockOf(site.layer);
    if (site.role == Role::Weight && site.kind != SiteKind::HighPrecision && !block.empty()) {
      addOnce(blocks, block);
    }
  }
  const auto wanted = static_cast<std::size_t>(
      std::lround(recipe.training.wideShare * static_cast<float>(blocks.size())));
  const Settings wide{.format = &formatNamed("bf16"),
                      .scaling = Scaling{Scaling::Kind::None},
                      .rounding = Rounding::Even};
  for (std::size_t last = 1; last <= wanted && last < blocks.size(); ++last) {
    recipe.overrides.push_back({patternFor(blocks[blocks.size() - last]) + "*", wide});
  }
  return recipe;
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
