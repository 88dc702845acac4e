#pragma once

// The operations of networks, with a warp as the team.

#include <numbers>

#include "kernels/cuda/network/network_kernels.h"
#include "kernels/cuda/simt/simt.h"

namespace taper::gpu::rowwise {

constexpr std::size_t kTeamSize = kLanes;

TAPER_DEVICE std::size_t memberIndex() {
  return laneIndex();
}

TAPER_DEVICE float sumOf(float value) {
  return reduceLanes(value, kLanes, [](float& total, float part) { total += part; });
}

TAPER_DEVICE float greatestOf(float value) {
  return reduceLanes(value, kLanes, [](float& total, float part) { total = fmaxf(total, part); });
}

#define TAPER_ROWWISE TAPER_DEVICE
#include "kernels/network/scalars-inl.h"
// This uses the names above.
#include "kernels/network/operations-inl.h"

}  // namespace taper::gpu::rowwise
