#pragma once

// Seeded work for a `Compute`. Each function gives the same results on any device, as closely as
// they say.

#include <string>
#include <vector>

#include "kernels/check/checks.h"
#include "kernels/network/compute.h"

namespace taper {

struct CaseOutcome {
  std::string name;
  std::vector<float> values;
  /// As a share of each value's size, or of 1 if that is more.
  float tolerance = 0;
};

/// Every row operation, on widths that fill neither a vector nor a warp.
std::vector<CaseOutcome> operationOutcomes(Compute& compute);
/// Codes, scales and readings.
std::vector<CaseOutcome> encodingOutcomes(Compute& compute, Depth depth);
std::vector<CaseOutcome> productOutcomes(Compute& compute, Depth depth);

/// The first value that is too far from the expected one; empty if there is none.
std::string firstDifference(const std::vector<CaseOutcome>& found,
                            const std::vector<CaseOutcome>& expected);

}  // namespace taper
