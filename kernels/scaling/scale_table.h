#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/formats/format.h"
#include "kernels/scaling/tile_grid.h"

namespace taper {

/// The scales of some consecutive tiles of a tensor.
struct ScaleTable {
  ScaleKind kind = ScaleKind::Float;
  TileGrid grid;
  std::size_t firstTile = 0;
  std::vector<std::uint32_t> words;  ///< One per tile; see scale_rules.h.
  float global = 1;                  ///< NVFP4's scale for the whole tensor.

  /// One float32 scale for `count` values.
  static ScaleTable single(std::size_t count, float scale);

  /// The factor by which a tile's values are multiplied, before HiF4's doublings.
  float scaleOf(std::size_t tile) const;
};

/// Takes values into a format's range and back, a piece at a time. It keeps the scales spread out
/// to one per value, so that every kind of scaling runs through the same two vector loops.
class Scaler {
public:
  /// `table` must outlive the scaler.
  explicit Scaler(const ScaleTable& table) : table_(&table) {}

  /// Sets the positions in the tensor of the values that the next calls get.
  void moveTo(IndexRange values);

  void scale(std::span<const float> values, float* scaled) const;
  void unscale(std::span<const float> rounded, float* values) const;

private:
  void spreadHif4(IndexRange values);

  const ScaleTable* table_;
  std::vector<float> factors_;
  std::vector<float> seconds_;  ///< NVFP4's divisors, or HiF4's factors for the way back.
};

/// Raises the maxima of the tiles that `values`, starting at position `begin`, fall in.
/// `maxima[0]` belongs to `firstTile`.
void raiseTileMaxima(const TileGrid& grid, std::size_t begin, std::span<const float> values,
                     std::size_t firstTile, float* maxima);

}  // namespace taper
