#include "kernels/base/index_range.h"
#include "kernels/cuda/passes/statistics.h"
#include "kernels/cuda/simt/simt.h"

namespace taper::gpu {
namespace {

template <class Real>
struct Extremes {
  Real least = kInfinity;
  Real greatest = -kInfinity;

  TAPER_DEVICE void include(Real value) {
    if (isFinite(value)) {
      least = std::min(least, value);
      greatest = std::max(greatest, value);
    }
  }
};

/// Returns the range of this thread's share of the slab. Most GPUs compare float64 slowly, so
/// `Real` is double only for float64 sources.
template <class Real>
TAPER_DEVICE ValueRange rangeOfShare(const Slab& slab) {
  Extremes<Real> extremes;
  const std::size_t fours = slab.size == sizeof(float) ? slab.count / 4 : 0;
  forEachLoaded<FindRange>(
      fours, [&](std::size_t four) { return loadOnce(slab.bytes.as<Floats4>()[four]); },
      [&](std::size_t, const Floats4& values) {
        for (const float value : values) {
          extremes.include(value);
        }
      });
  forEachIndex<FindRange>(slab.count - 4 * fours, [&](std::size_t index) {
    extremes.include(slab.valueAt<Real>(4 * fours + index));
  });
  return {extremes.least, extremes.greatest};
}

}  // namespace

TAPER_DEVICE void FindRange::run() const {
  const ValueRange range = reduceBlock(
      slab.size == sizeof(double) ? rangeOfShare<double>(slab) : rangeOfShare<float>(slab),
      sharedMemory(sharedBytes()).as<ValueRange>(),
      [](ValueRange& total, const ValueRange& part) { total.include(part); });
  if (threadIndex() == 0) {
    ranges[blockIndex().x].include(range);
  }
}

TAPER_DEVICE void RaiseTileMaxima::run() const {
  forEachIndex<RaiseTileMaxima>(slab.count, [&](std::size_t index) {
    raiseAtomically(maxima[grid.tileAt(slab.first + index) - firstTile],
                    finiteMagnitude(slab.valueAt(index)));
  });
}

// Additions to one address take turns, so a warp's equal values, such as zeros, are added at once.
TAPER_DEVICE void CountValues::run() const {
  const bool coded = slab.size < sizeof(float);
  forEachIndex<CountValues>(roundUp(slab.count, kLanes), [&](std::size_t index) {
    // Lanes past the end repeat the last value, and are taken off its count again.
    const std::size_t last = slab.count - 1;
    const auto keyAt = [&](std::size_t at) {
      return coded ? slab.codeAt(at) : bitsOf(slab.valueAt(at));
    };
    const std::uint32_t key = keyAt(std::min(index, last));
    unsigned times = countOnce(key);
    if (times == 0) {
      return;
    }
    if (index / kLanes == last / kLanes && key == keyAt(last)) {
      times -= kLanes - 1 - last % kLanes;
    }
    if (coded) {
      addAtomically(codeCounts[key], times);
    } else {
      const BinMoments one = BinMoments::of(floatFromBits(key));
      BinMoments& bin = moments[BinMoments::binOf(floatFromBits(key))];
      addAtomically(bin.countAndSum, times * one.countAndSum);
      addAtomically(bin.squares, times * one.squares);
    }
  });
}

template const void* entryOf<FindRange>();
template const void* entryOf<RaiseTileMaxima>();
template const void* entryOf<CountValues>();

}  // namespace taper::gpu
