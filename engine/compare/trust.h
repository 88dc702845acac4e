#pragma once

// Whether a comparison tested what its user thinks that it did.

#include "engine/compare/comparison.h"

namespace taper {

/// Lists each run's devices, and marks the results that lay on the CPU in a run on another device.
void checkDevices(Comparison& comparison);

/// Adds a note for each thing that makes a pass worth less.
void noteWeaknesses(Comparison& comparison);

/// Moves one value of a copy of the last activation by that tensor's amax, and judges the copy as
/// the dump was judged. A tolerance too wide to notice that fails.
SelfCheck selfCheckOf(const Comparison& comparison, const Job& job);

}  // namespace taper
