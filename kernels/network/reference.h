#pragma once

#include "kernels/network/compute.h"

namespace taper {

/// Some rows of an operation, a value at a time, with the standard library's functions.
void runRowsPlainly(const Operation& operation, const Rows& rows, IndexRange indices);

/// What every device is checked against: those loops, the formats' scalar reference, and products
/// in float64.
std::unique_ptr<Compute> makeReferenceCompute();

}  // namespace taper
