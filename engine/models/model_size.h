#pragma once

#include "engine/models/loaded_model.h"

namespace taper {

/// The size of a checkpoint under a recipe.
struct ModelSize {
  /// Counts the linear layers' weights, scales and steps, and all other tensors as they are stored.
  std::size_t bytes = 0;
  // The three members below cover all linear layers except the last.
  double bitsPerWeight = 0;
  std::size_t layers = 0;
  std::size_t narrowLayers = 0;  ///< Layers whose weights and inputs both have 8 bits or fewer.
  /// The keys and values of one token in all layers, with their scales. 0 if there is no cache.
  std::size_t cacheBytes = 0;
};

ModelSize sizeUnder(LoadedModel& model, const Recipe& recipe);
/// Returns the size of a checkpoint as it is stored, when it runs under these plans.
ModelSize storedSize(const LoadedModel& model, const RecipePlans& plans);

}  // namespace taper
