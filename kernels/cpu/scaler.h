#pragma once

#include <span>
#include <vector>

#include "kernels/cpu/piece_scales.h"
#include "kernels/scaling/scale_table.h"

namespace taper {

/// Turns a table's scales into the form that the kernels take, a piece of the tensor at a time.
class Scaler {
public:
  /// `table` must outlive the scaler.
  explicit Scaler(const ScaleTable& table) : table_(&table) {}

  /// Returns the scales of some positions in the tensor. Any result is valid until the next call.
  PieceScales scalesAt(IndexRange values);
  /// Derives the scales of whole blocks from their values, for a table that has no words.
  PieceScales scalesOf(std::span<const float> values, const Format& format);

  /// Returns the greatest finite magnitude that `scalesOf` has seen.
  float amax() const { return amax_; }

private:
  /// Makes room for the scales of `count` values, and returns them unfilled.
  PieceScales prepare(std::size_t count, int shift);
  PieceScales sharedScale(std::size_t tile);
  /// These fill the arrays, with an entry for each of consecutive tiles or for each value.
  void decodeTiles(std::size_t firstTile, std::size_t count);
  void spreadTiles(IndexRange values);
  void spreadHif4(IndexRange values);

  const ScaleTable* table_;
  std::vector<float> factors_;
  std::vector<float> seconds_;
  float amax_ = 0;
};

/// Raises the maxima of the tiles that `values`, starting at position `begin`, fall in.
/// `maxima[0]` belongs to `firstTile`.
void raiseTileMaxima(const TileGrid& grid, std::size_t begin, std::span<const float> values,
                     std::size_t firstTile, float* maxima);

}  // namespace taper
