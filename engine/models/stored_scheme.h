#pragma once

#include "engine/models/pretrained_model.h"

namespace taper {

/// What a quantized checkpoint does when it runs, besides holding rounded weights.
struct StoredScheme {
  std::string name;                ///< Its name among the recipes.
  const Format* format = nullptr;  ///< The format of its weights, if Taper has that.
  RecipePlans plans;
  bool quantizesActivations = false;
  std::string note;  ///< Says what runs, and what cannot.
};

/// Plans a checkpoint's own scheme for the inputs of its layers and for its KV cache. The weights
/// keep their stored values. A scheme for inputs that Taper lacks leaves them in FP32, and the name
/// then says so. Throws InputError for a damaged config.
StoredScheme storedSchemeOf(const PretrainedModel& model, const NetworkContext& net);

}  // namespace taper
