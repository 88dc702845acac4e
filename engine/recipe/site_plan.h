#pragma once

// A *site* is a tensor that a recipe may quantize: an operand of a network's product, or a tensor
// of a file. `planSite` alone decides what a recipe means for one.

#include <string>

#include "engine/recipe/recipe.h"
#include "kernels/network/array.h"
#include "kernels/scaling/scale_timing.h"

namespace taper {

enum class SiteKind : std::uint8_t {
  /// A tensor of a file. It is not known how a product would use it, so the recipe's axis and tiles
  /// apply as they are written.
  Stored,
  Ordinary,       ///< An operand, which is scaled along the axis that its product sums over.
  Hidden,         ///< An FFN's hidden values, which Taper's kernels scale in blocks of 128.
  HighPrecision,  ///< An operand that mixed mode keeps in 16 bits unless a pattern sets a format.
};

/// A site of a network.
struct SiteId {
  std::string layer;  ///< The layer's name, such as "blocks.0.ffn.up".
  std::string name;   ///< The tensor's name, such as "blocks.0.ffn.up.input".
  Role role = Role::Activation;
  SiteKind kind = SiteKind::Ordinary;
  Summed forward = Summed::Columns;  ///< The index that the forward product sums over.

  /// Returns the site of a linear layer's tensor in this role.
  static SiteId of(const std::string& layer, Role role, SiteKind kind = SiteKind::Ordinary);
};

/// What a recipe does at a site.
struct SitePlan {
  RecipeSteps steps;  ///< The steps act before the quantization, and only where a model runs.
  Quantization quantization;
  ScalePolicy policy;  ///< How the scales follow the tensor from one training step to the next.
  bool blocksForward = false;  ///< Whether the forward product scales in blocks of 128 instead.

  /// Returns the quantization that the forward product uses.
  Quantization forward() const;
};

/// Plans a site. In inference, a tensor is scaled by its own amax, whatever the recipe's timing.
SitePlan planSite(const Recipe& recipe, const Tensor& tensor, SiteKind kind = SiteKind::Stored,
                  RecipeUse use = RecipeUse::Training);

inline SitePlan planSite(const Recipe& recipe, const SiteId& site, RecipeUse use) {
  return planSite(recipe, {.name = site.name, .shape = {1, 1}, .role = site.role}, site.kind, use);
}

/// Returns how a network's site is quantized, with its last axis as the one that is summed.
inline Quantization quantizationAt(const Recipe& recipe, const SiteId& site) {
  return planSite(recipe, site, RecipeUse::Inference).quantization;
}

/// Returns whether a cast rounds a file's tensor by default. It rounds the kinds that are usually
/// quantized, a head in pure mode, and any tensor to which the recipe gives a format by name.
bool isRoundedByDefault(const Tensor& tensor, const Recipe& recipe);

/// Returns whether each scale follows from one amax alone, so that a device can choose it.
bool hasPlainScales(const Quantization& quantization);

/// Returns the recipe with overrides that put its wide last blocks into BF16. A block is the sites
/// whose names agree up to their first number, such as those of "model.layers.29.".
Recipe withWideLastBlocks(Recipe recipe, std::span<const SiteId> sites);

/// Returns a sentence for each pattern of these recipes that matches no site.
std::vector<std::string> unusedPatternNotes(std::span<const Recipe> recipes,
                                            std::span<const SiteId> sites);

}  // namespace taper
