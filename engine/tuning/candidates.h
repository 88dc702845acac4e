#pragma once

#include "engine/export/target.h"

namespace taper {

/// A recipe from which a mixture may take any of its layers.
struct Candidate {
  Recipe recipe;
  bool takesPaperScales = false;  ///< Whether `calibrated` is still to choose its scales.
  bool isReported = true;         ///< Whether it is worth a row of its own.
  std::string
      method;  ///< Says how it differs from the recipe that it came from, such as "channel".
};

/// The candidates that one recipe gives. The last has every layer in BF16.
struct CandidateFamily {
  std::string name;
  std::vector<Candidate> candidates;
};

/// Throws InputError for methods, a narrower format or a target that cannot be used.
void checkTuning(const ModelSettings& settings);

/// Whether the settings' methods include GPTQ.
bool usesGptq(const ModelSettings& settings);

/// Returns the recipes that the settings' methods make of `base`, as far as the target runs them,
/// and last of all one with every layer in BF16. Throws InputError if the target runs no other.
CandidateFamily familyOf(LoadedModel& model, const Recipe& base, const ModelSettings& settings);

}  // namespace taper
