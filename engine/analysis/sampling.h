#pragma once

#include "engine/workspace.h"

namespace taper {

/// A tensor of at most this many values is analysed exactly in about the time of an estimate.
constexpr std::size_t kSampleValues = std::size_t{1} << 15;

/// A few runs along the summed axes, spread over a tensor that has values: a small tensor of rank 3
/// that sums over axis 1, and whose channels and blocks are like the original's.
Dataset sampleOf(const Subject& subject, const Axes& axes, const Job& job);

}  // namespace taper
