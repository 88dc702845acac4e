#include "engine/network/site_plan.h"

#include <algorithm>
#include <cmath>

#include "kernels/formats/catalog.h"
#include "kernels/input_error.h"

namespace taper {
namespace {

bool hasOwnFormat(const Recipe& recipe, const std::string& name) {
  return std::ranges::any_of(recipe.overrides, [&](const Override& entry) {
    return entry.pattern != "*" && entry.settings.format && matchesPattern(entry.pattern, name);
  });
}

/// They go into no product, so only a format that is set for their role rounds them.
Settings weightGradientSettings(const Recipe& recipe) {
  const auto own = recipe.roles.find(Role::WeightGradient);
  return own != recipe.roles.end() && own->second.format ? own->second : Settings{.keep = true};
}

void requireSimpleScales(const Recipe& recipe, const Quantization& quantization) {
  const ScaleKind kind = quantization.format->scaleKind;
  const std::string start = "recipe " + recipe.name + ": ";
  if (kind == ScaleKind::Nv || kind == ScaleKind::Hif4) {
    throw InputError(start + "training has no scales in two levels, as " +
                     quantization.format->label + " needs; use an MX format, or blocks of e2m1");
  }
  if (quantization.clip.kind != Clip::Kind::Amax) {
    throw InputError(start + "training scales by amax, not by " + quantization.clip.text() +
                     "; a larger target clips too");
  }
}

}  // namespace

SiteId SiteId::of(const std::string& layer, Role role, SiteKind kind) {
  constexpr std::array kEndings{".weight", ".input", ".grad_output", ".weight.grad"};
  const bool applies = kind != SiteKind::Hidden || role == Role::Activation;
  return {layer, layer + kEndings.at(static_cast<std::size_t>(role)), role,
          applies ? kind : SiteKind::Ordinary};
}

bool SitePlan::followsAmax() const {
  return isScaled() && policy.rule.kind != AmaxRule::Kind::Fixed &&
         policy.timing.kind == ScaleTiming::Kind::Current;
}

TileGrid SitePlan::gridOf(const Extents& extents, Summed summed) const {
  if (blocksForward && summed == Summed::Columns) {
    return taper::gridOf(extents, summed, 1, kTokenBlock);
  }
  if (!isScaled() || scaling.kind == Scaling::Kind::Tensor) {
    return TileGrid::single(extents.count());
  }
  const bool whole = scaling.kind == Scaling::Kind::Channel;
  return taper::gridOf(extents, summed, scaling.channels, whole ? extents.count() : scaling.length);
}

std::size_t SitePlan::bytes(const Extents& extents, Summed summed) const {
  const std::size_t scales = isScaled() ? gridOf(extents, summed).tileCount() : 0;
  return extents.count() * elementSize + scales * kFloatSize;
}

SitePlan planSite(const Recipe& recipe, const SiteId& site) {
  const Tensor tensor{.name = site.name, .role = site.role};
  const Settings settings = site.role == Role::WeightGradient ? weightGradientSettings(recipe)
                                                              : recipe.settingsFor(tensor);
  const Quantization quantization = resolve(settings, tensor, site.role);
  const Format& format = *quantization.format;
  const bool spared = site.kind == SiteKind::Spared && site.role != Role::WeightGradient &&
                      !recipe.training.pure && !hasOwnFormat(recipe, site.name);
  if (spared && format.bits < 16) {
    return SitePlan::plain(kBf16Size);
  }
  requireSimpleScales(recipe, quantization);
  SitePlan plan{&format, ElementType::holding(format).size, quantization.rule,
                quantization.scaling};
  if (!plan.isScaled()) {
    const bool narrows = format.name == "bf16" && plan.rounding.mode == Rounding::Even;
    return narrows || format.name == "fp32" ? SitePlan::plain(plan.elementSize) : plan;
  }

  plan.policy = scalePolicyOf(settings, quantization);
  // As in block FP8, tiles are for weights, and each token has scales of its own.
  if (plan.scaling.kind == Scaling::Kind::Tile && site.role != Role::Weight) {
    plan.scaling = {Scaling::Kind::Block, 1, plan.scaling.length};
  }
  const bool inBlocks =
      plan.scaling.kind == Scaling::Kind::Block && plan.scaling.length <= kTokenBlock;
  plan.blocksForward = site.kind == SiteKind::Hidden && plan.followsAmax() && !inBlocks;
  return plan;
}

void requireTrainable(const Recipe& recipe, std::span<const SiteId> sites) {
  for (const Role role : kRoles) {
    planSite(recipe, SiteId::of("", role));
  }
  for (const SiteId& site : sites) {
    planSite(recipe, site);
  }
}

std::vector<std::string> idlePatternNotes(std::span<const Recipe> recipes,
                                          std::span<const SiteId> sites) {
  std::vector<std::string> notes;
  for (const Recipe& recipe : recipes) {
    for (const Override& entry : recipe.overrides) {
      const std::string note = "'" + entry.pattern + "' matches none of the network's tensors";
      const auto matches = [&](const SiteId& site) {
        return matchesPattern(entry.pattern, site.name);
      };
      if (std::ranges::none_of(sites, matches) && std::ranges::count(notes, note) == 0) {
        notes.push_back(note);
      }
    }
  }
  return notes;
}

std::size_t savedSizeOf(const Recipe& recipe) {
  const Tensor any{.role = Role::Activation};
  return recipe.quantizationFor(any).format->bits > 16 ? kFloatSize : kBf16Size;
}

}  // namespace taper
