#include "engine/ffn/block_recipe.h"

#include "engine/ffn/matrices.h"
#include "engine/recipe/site_plan.h"
#include "kernels/formats/catalog.h"

namespace taper {
namespace {

std::string inputNameOf(const LayerSource& source) {
  const std::string& weight = source.matrix.tensor().name;
  return weight.substr(0, weight.rfind(".weight")) + ".input";
}

/// Returns the fast kernel's rule, or nothing if the scales need more than a token's running amax.
std::optional<ActivationRule> ruleOf(const Quantization& quantization, SiteKind kind) {
  using Scope = ActivationRule::Scope;
  const Format& format = *quantization.format;
  const Scaling& scaling = quantization.scaling;
  ActivationRule rule{.format = &format,
                      .rounding = quantization.rule,
                      .fixedScale = quantization.scale.value_or(1),
                      .target = quantization.target,
                      .pow2 = quantization.pow2,
                      .mxRule = quantization.mxRule};
  if (quantization.scale || scaling.kind == Scaling::Kind::None) {
    return rule;
  }
  if (quantization.clip.kind != Clip::Kind::Amax) {
    return std::nullopt;
  }
  if (format.scaleKind == ScaleKind::Nv) {
    rule.fixedScale = quantization.globalScale.value_or(1);
    rule.scope = quantization.globalScale
                     ? Scope::Fixed
                     : (kind == SiteKind::Hidden ? Scope::Block : Scope::Tensor);
    return rule;
  }
  if (scaling.kind == Scaling::Kind::Tensor || scaling.kind == Scaling::Kind::Channel) {
    rule.scope = scaling.kind == Scaling::Kind::Tensor ? Scope::Tensor : Scope::Token;
    return rule;
  }
  rule.scope = Scope::Block;
  rule.blockLength = scaling.length;
  const bool fits = isProductBlock(scaling.length) && scaling.length <= kTokenBlock;
  return fits ? std::optional(rule) : std::nullopt;
}

RoundRows roundingBy(const Quantization& quantization) {
  return [quantization](std::span<float> values, std::size_t width, const Job& job) {
    const Tensor tensor =
        tensorOfFloats("", {values.size() / width, width}, {values.begin(), values.end()});
    Workspace workspace({.tensors = {tensor}});
    roundInto(values, workspace[0], quantization, job);
  };
}

}  // namespace

BlockRecipe::BlockRecipe(const Block& block, Recipe recipe, bool weightsOnly,
                         const std::string& inputName)
    : block_(&block), recipe_(std::move(recipe)) {
  Recipe ofActivations = weightsOnly ? Recipe{.all = {.format = &formatNamed("bf16")}} : recipe_;
  ofActivations.followsKernels = true;
  const auto quantizationOf = [&](const std::string& name, SiteKind kind) {
    return planSite(ofActivations, SiteId{.name = name, .kind = kind}, RecipeUse::Inference)
        .forward();
  };
  input_ =
      quantizationOf(inputName.empty() ? inputNameOf(block.up()) : inputName, SiteKind::Ordinary);
  hidden_ = quantizationOf(inputNameOf(block.down()), SiteKind::Hidden);
}

std::string BlockRecipe::description() const {
  const std::string up = weightsOf(block_->up()).description();
  const std::string down = weightsOf(block_->down()).description();
  const std::string gate = block_->gate() ? weightsOf(*block_->gate()).description() : up;
  const bool splitsGlobal =
      hidden_.format->scaleKind == ScaleKind::Nv && !hidden_.globalScale && whyEmulated().empty();
  return "Weights: " + up + (gate == up ? "" : ". Gate weights: " + gate) +
         (down == up ? "" : ". Down weights: " + down) + ". Input: " + input_.description() +
         ". Hidden values: " + hidden_.description() +
         (splitsGlobal ? ", under a global scale for each 128" : "");
}

std::string BlockRecipe::whyEmulated() const {
  for (const LayerSource& source :
       {block_->gate().value_or(block_->up()), block_->up(), block_->down()}) {
    if (std::string why = whyNotCoded(source, weightsOf(source)); !why.empty()) {
      return why;
    }
  }
  if (!ruleOf(input_, SiteKind::Ordinary) || !ruleOf(hidden_, SiteKind::Hidden)) {
    return "the fast kernels scale activations by their amax, per tensor, per token, or per block "
           "of 32, 64 or 128";
  }
  return {};
}

CodedBlock BlockRecipe::coded(const Job& job) const {
  const auto load = [&](const LayerSource& source) {
    return codedMatrix(source, weightsOf(source), job);
  };
  CodedBlock block{.input = ruleOf(input_, SiteKind::Ordinary).value(),
                   .hidden = ruleOf(hidden_, SiteKind::Hidden).value()};
  block.layers = block_->layers<CodedMatrix>(load, job);
  return block;
}

FfnLayers<FloatMatrix> BlockRecipe::roundedLayers(const Job& job) const {
  const auto load = [&](const LayerSource& source) {
    return roundedMatrix(source, weightsOf(source), job);
  };
  return block_->layers<FloatMatrix>(load, job);
}

DenseMethod BlockRecipe::emulation() const {
  return {.roundInput = roundingBy(input_), .roundHidden = roundingBy(hidden_)};
}

}  // namespace taper
