#pragma once

// These functions edit a recipe for one of a model's linear layers at a time. A layer's name may
// have wildcards, and then stands for all that it matches.

#include "engine/network/network_context.h"

namespace taper {

/// The numbers in a layer's name that a wildcard may take the place of.
enum class Folding : std::uint8_t { Experts, ExpertsAndLayers };

/// Returns names that stand for these layers: one with wildcards for each set of them that all the
/// recipes treat alike, and otherwise their own. A recipe then needs few overrides, however many
/// experts the model has. No name matches any of the `others`.
std::vector<std::string> foldedLayers(std::span<const std::string> layers, Folding folding,
                                      std::initializer_list<const Recipe*> recipes,
                                      std::span<const std::string> others = {});

/// Applies `settings` to one tensor of a layer, through that tensor's own override.
void setForTensor(Recipe& recipe, const std::string& layer, Role role, const Settings& settings);

/// Gives a layer's weights and input a format of 16 bits or more, with no scales and no steps.
void widen(Recipe& recipe, const std::string& layer, const Format& format);

/// Replaces the steps of a layer's weights and input.
void setSteps(Recipe& recipe, const std::string& layer, RecipeSteps steps);

/// Makes `recipe` treat the layer as `other` does, by as few settings as it can.
void copyLayer(Recipe& recipe, const Recipe& other, const std::string& layer);

/// Returns a recipe that quantizes this layer as `recipe` does, and leaves all others in FP32.
Recipe withOnly(const Recipe& recipe, const LayerEntry& layer, const Sites& sites);

}  // namespace taper
