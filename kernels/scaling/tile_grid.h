#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "kernels/base/index_range.h"

namespace taper {

/// Consecutive values within one row of a TileGrid.
struct GridRun {
  IndexRange values;
  std::size_t row = 0;  ///< The row within its own matrix.
  std::size_t column = 0;
  std::size_t firstTile = 0;  ///< The tile of the first value.
};

/// Consecutive values that fill consecutive tiles exactly, so they can be scaled on their own.
struct Band {
  IndexRange values;
  IndexRange tiles;
};

/// Says which values share a scale. A row-major tensor is seen as a stack of matrices, each cut
/// into tiles; the last tile of a row or column may be short. Per-tensor, channel, block and tile
/// scaling along any axis are all such grids. Tiles are numbered in row-major order.
struct TileGrid {
  std::size_t matrices = 1;
  std::size_t rows = 1;
  std::size_t columns = 0;
  std::size_t tileRows = 1;
  std::size_t tileColumns = 1;

  /// Returns a grid with one tile that covers all `count` values.
  static TileGrid single(std::size_t count) {
    return {.columns = count, .tileColumns = std::max<std::size_t>(count, 1)};
  }

  std::size_t valueCount() const { return matrices * rows * columns; }
  constexpr std::size_t tilesDown() const { return divideRoundingUp(rows, tileRows); }
  constexpr std::size_t tilesAcross() const { return divideRoundingUp(columns, tileColumns); }
  std::size_t tileCount() const { return matrices * tilesDown() * tilesAcross(); }
  /// Whether each tile is `size` consecutive values, so that value i is in tile i / `size`.
  bool inWholeBlocks(std::size_t size) const {
    return tileRows == 1 && tileColumns == size && columns % size == 0;
  }

  /// Returns the run from `begin` to the end of its row, or to `end` if that comes first.
  constexpr GridRun runAt(std::size_t begin, std::size_t end) const {
    const std::size_t stackedRow = begin / columns;
    const std::size_t row = stackedRow % rows;
    const std::size_t column = begin % columns;
    const std::size_t stripe = stackedRow / rows * tilesDown() + row / tileRows;
    return {.values = {begin, std::min(end, begin + columns - column)},
            .row = row,
            .column = column,
            .firstTile = stripe * tilesAcross() + column / tileColumns};
  }
  constexpr std::size_t tileAt(std::size_t index) const { return runAt(index, index).firstTile; }
  /// Returns the position of the run's first value along the axis in which blocks extend.
  constexpr std::size_t placeOf(const GridRun& run) const {
    return tileColumns == 1 ? run.row : run.column;
  }
  std::size_t firstValueOf(std::size_t tile) const;

  template <class Visit>
  void forEachRun(IndexRange values, const Visit& visit) const {
    for (std::size_t begin = values.begin; begin < values.end;) {
      const GridRun run = runAt(begin, values.end);
      visit(run);
      begin = run.values.end;
    }
  }

  /// Calls `visit(tile, part)` for each part of `values` that lies in one row of one tile.
  template <class Visit>
  void forEachTilePart(IndexRange values, const Visit& visit) const {
    forEachRun(values, [&](const GridRun& run) {
      std::size_t tile = run.firstTile;
      std::size_t room = tileColumns - run.column % tileColumns;
      for (std::size_t begin = run.values.begin; begin < run.values.end; room = tileColumns) {
        const std::size_t end = std::min(run.values.end, begin + room);
        visit(tile++, IndexRange{begin, end});
        begin = end;
      }
    });
  }

  /// Returns a range of tiles that includes every tile that the non-empty range `values` touches.
  IndexRange tilesOver(IndexRange values) const;
  /// Covers `values` with bands of about `size` values, or more where tiles are larger.
  std::vector<Band> bandsOver(IndexRange values, std::size_t size) const;

  auto operator<=>(const TileGrid&) const = default;
};

}  // namespace taper
