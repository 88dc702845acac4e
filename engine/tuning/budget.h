#pragma once

#include "engine/evaluation/quality.h"

namespace taper {

/// Returns the share of the budget that a recipe uses on the windows that it is checked on, with a
/// margin for other data. Both the cost and the divergence count, and at most 1 passes.
double shareOfBudget(const Quality& quality, double budget);

/// Whether the budget also holds on held-out data. The cost is noisy, so it counts as a miss only
/// if it exceeds the budget by more than its standard error.
bool keepsBudget(const Quality& heldOut, double budget);

}  // namespace taper
