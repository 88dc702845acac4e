#pragma once

#include <cstdint>
#include <vector>

#include "kernels/formats/format.h"
#include "kernels/scaling/scale_rules.h"
#include "kernels/scaling/tile_grid.h"

namespace taper {

/// The scales of some consecutive tiles of a tensor.
struct ScaleTable {
  ScaleKind kind = ScaleKind::Float;
  TileGrid grid;
  std::size_t firstTile = 0;
  std::vector<std::uint32_t> words;  ///< One per tile; see scale_rules.h.
  float global = 1;                  ///< NVFP4's scale for the whole tensor.
  /// Only a table without words needs this rule: see `Device::derivesBlockScales`.
  MxRule mxRule = MxRule::Floor;

  /// Returns a table in which all `count` values share one float32 scale.
  static ScaleTable single(std::size_t count, float scale);

  /// Adds the scales of the next tiles. An empty table becomes a copy of them.
  void append(const ScaleTable& next);

  bool isUnscaled() const;
  /// Returns the factor by which a tile's values are multiplied, before HiF4's doubling bits apply.
  float scaleOf(std::size_t tile) const;

  /// Returns the factor that undoes it. In HiF4 the two are inverses only to BF16's precision.
  float factorOf(std::size_t tile) const {
    return kind == ScaleKind::Hif4 ? hif4Base(words[tile - firstTile]) : 1 / scaleOf(tile);
  }
};

}  // namespace taper
