#pragma once

// These kernels accumulate statistics over successive slabs. Each takes a grid of any size.

#include "kernels/cuda/passes/slab.h"
#include "kernels/scaling/tile_grid.h"
#include "kernels/statistics/sketch_counts.h"

namespace taper::gpu {

struct FindRange : KernelDefaults {
  Slab slab;
  Span<ValueRange> ranges;  ///< One per block.

  static constexpr std::size_t sharedBytes() { return kThreads / kLanes * sizeof(ValueRange); }
  TAPER_DEVICE void run() const;
};

struct RaiseTileMaxima : KernelDefaults {
  Slab slab;
  TileGrid grid;
  std::size_t firstTile = 0;
  Span<float> maxima;

  TAPER_DEVICE void run() const;
};

/// Counts codes in `codeCounts`, and any wider values in `moments`.
struct CountValues : KernelDefaults {
  Slab slab;
  Span<std::uint32_t> codeCounts;
  Span<BinMoments> moments;

  TAPER_DEVICE void run() const;
};

}  // namespace taper::gpu
