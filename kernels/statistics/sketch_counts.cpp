#include "kernels/statistics/sketch_counts.h"

#include <algorithm>

namespace taper {
namespace {

void keep(Sketch& sketch, const SketchBin& bin) {
  if (isFinite(floatFromBits(bin.base))) {
    sketch.bins.push_back(bin);
  } else {
    sketch.nonfinite += bin.count;
  }
}

}  // namespace

Sketch sketchOf(std::span<const BinMoments> bins) {
  constexpr std::uint64_t kSumMask = (std::uint64_t{1} << BinMoments::kCountShift) - 1;
  Sketch sketch;
  for (std::uint32_t top = 0; top < bins.size(); ++top) {
    if (const auto [countAndSum, squares] = bins[top]; countAndSum != 0) {
      keep(sketch,
           {top << 16, countAndSum >> BinMoments::kCountShift, countAndSum & kSumMask, squares});
    }
  }
  return sketch;
}

Sketch sketchOf(std::span<const std::uint32_t> counts, std::span<const float> table) {
  Sketch sketch;
  for (std::size_t code = 0; code < counts.size(); ++code) {
    if (counts[code] != 0) {
      keep(sketch, {bitsOf(table[code]), counts[code]});
      if (isFinite(table[code])) {
        sketch.range.include(table[code]);
      }
    }
  }
  if (!std::ranges::is_sorted(sketch.bins, {}, &SketchBin::base)) {
    std::ranges::sort(sketch.bins, {}, &SketchBin::base);
  }
  return sketch;
}

}  // namespace taper
