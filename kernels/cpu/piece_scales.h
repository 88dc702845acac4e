#pragma once

#include <bit>
#include <cstddef>

#include "kernels/scaling/element_scale.h"

namespace taper {

/// The scales of consecutive values, as the CPU's kernels take them. Value i has entry
/// `i >> shift` of the arrays, whose meaning is that of `ElementScale`'s members.
struct PieceScales {
  /// With this shift, all values share the first entry.
  static constexpr int kShared = 63;
  /// Unless it is shared, a vector may load up to this many entries past the last one in use.
  static constexpr std::size_t kPadding = 16;

  ScaleKind kind = ScaleKind::Float;
  int shift = kShared;
  const float* factors = nullptr;  ///< NVFP4 has just one factor, its scale for the whole tensor.
  const float* seconds = nullptr;  ///< MX has its factors' reciprocals here, and float32 has none.

  ElementScale at(std::size_t index) const {
    const bool hasSeconds = kind == ScaleKind::Nv || kind == ScaleKind::Hif4;
    return {kind, factors[kind == ScaleKind::Nv ? 0 : index >> shift],
            hasSeconds ? seconds[index >> shift] : 1};
  }
};

/// Returns how many values share a scale in a block format: a block, or one of HiF4's groups.
constexpr std::size_t groupSizeOf(ScaleKind kind) {
  return kind == ScaleKind::Mx ? 32 : kind == ScaleKind::Nv ? 16 : kHif4Group;
}

/// Returns the `PieceScales::shift` of whole blocks.
constexpr int blockShiftOf(ScaleKind kind) {
  return std::countr_zero(groupSizeOf(kind));
}

/// Says how a block format's scales follow from its values.
struct BlockRule {
  const Format* format = nullptr;
  MxRule mxRule = MxRule::Floor;
  float global = 1;  ///< NVFP4's scale for the whole tensor.
};

}  // namespace taper
