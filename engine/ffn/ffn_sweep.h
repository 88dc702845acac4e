#pragma once

// Times a feed-forward block in several variants, at several token counts.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "engine/ffn/ffn_result.h"
#include "engine/recipe/recipe.h"

namespace taper {

struct FfnRequest {
  BlockChoice block;
  std::string input;  ///< See BlockInput.
  /// The first recipe that has a fast path also runs unfused, and with skipping.
  std::vector<Recipe> recipes;
  bool weightsOnly = false;
  bool backward = false;          ///< Whether to time training too, after all the forward passes.
  std::optional<float> skipUpTo;  ///< See FfnMethod.
  std::vector<std::size_t> tokens{1, 4, 16, 64, 256, 512};
  int repeats = 0;  ///< Timed rounds per token count. 0 means 5 to 101, as time allows.

  bool operator==(const FfnRequest&) const = default;
};

/// Returns the fields of a request, except for its block and its recipes.
const Fields<FfnRequest>& ffnFields();

/// Gives `onPoint` the sweep so far after each token count, so that stopping loses none of them.
///
/// Variants take turns. Before timing, each quantized variant's first and last token are checked
/// against float64, element by element; a mismatch throws std::logic_error. Throws InputError
/// before allocating if the sweep would not fit in memory.
FfnSweep sweepFfn(const Dataset& dataset, const FfnRequest& request, Device& device,
                  const std::function<void(const FfnSweep&)>& onPoint, const Job& job);

}  // namespace taper
