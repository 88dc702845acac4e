#pragma once

// These functions edit a recipe for one of a model's linear layers at a time.

#include "engine/network/network_context.h"

namespace taper {

/// Applies `settings` to one tensor of a layer, through that tensor's own override.
void setForTensor(Recipe& recipe, const std::string& layer, Role role, const Settings& settings);

/// Gives a layer's weights and input a format of 16 bits or more, with no scales and no steps.
void widen(Recipe& recipe, const std::string& layer, const Format& format);

/// Replaces the steps of a layer's weights and input.
void setSteps(Recipe& recipe, const std::string& layer, RecipeSteps steps);

/// Makes `recipe` treat the layer as `other` does, by as few settings as it can.
void copyLayer(Recipe& recipe, const Recipe& other, const std::string& layer, const SiteId& weights,
               const SiteId& input);

/// Returns a recipe that quantizes this layer as `recipe` does, and leaves all others in FP32.
Recipe withOnly(const Recipe& recipe, const LayerEntry& layer, const Sites& sites);

}  // namespace taper
