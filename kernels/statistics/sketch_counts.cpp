#include "kernels/statistics/sketch_counts.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

namespace taper {
namespace {

void keep(Sketch& sketch, const SketchBin& bin) {
  if (isFinite(floatFromBits(bin.base))) {
    sketch.bins.push_back(bin);
  } else {
    sketch.nonfinite += bin.count;
  }
}

void keepCode(Sketch& sketch, float value, std::uint64_t count) {
  keep(sketch, {bitsOf(value), count});
  if (isFinite(value)) {
    sketch.range.include(value);
  }
}

void sortBins(Sketch& sketch) {
  if (!std::ranges::is_sorted(sketch.bins, {}, &SketchBin::base)) {
    std::ranges::sort(sketch.bins, {}, &SketchBin::base);
  }
}

/// Returns the items in the order of their 16-bit keys, by a radix sort of two passes.
template <class Item, class KeyOf>
std::vector<Item> sortedByKey(std::span<const Item> items, const KeyOf& keyOf) {
  std::vector<Item> sorted(items.begin(), items.end());
  std::vector<Item> next(items.size());
  for (const int shift : {0, 8}) {
    std::array<std::uint32_t, 256> places{};
    for (const Item item : sorted) {
      ++places[keyOf(item) >> shift & 0xFF];
    }
    std::exclusive_scan(places.begin(), places.end(), places.begin(), 0U);
    for (const Item item : sorted) {
      next[places[keyOf(item) >> shift & 0xFF]++] = item;
    }
    sorted.swap(next);
  }
  return sorted;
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
      keepCode(sketch, table[code], counts[code]);
    }
  }
  sortBins(sketch);
  return sketch;
}

Sketch sketchBySorting(std::span<const float> values) {
  Sketch sketch;
  sketch.bins.reserve(values.size());
  for (const float value : sortedByKey(values, [](float own) { return BinMoments::binOf(own); })) {
    if (!isFinite(value)) {
      ++sketch.nonfinite;
      continue;
    }
    const std::uint32_t base = BinMoments::binOf(value) << 16;
    if (sketch.bins.empty() || sketch.bins.back().base != base) {
      sketch.bins.emplace_back().base = base;
    }
    const std::uint64_t offset = bitsOf(value) - base;
    SketchBin& bin = sketch.bins.back();
    ++bin.count;
    bin.sum += offset;
    bin.squaresLow += offset * offset;
  }
  return sketch;
}

Sketch sketchBySorting(std::span<const std::uint16_t> codes, std::span<const float> table) {
  const std::vector sorted = sortedByKey(codes, [](std::uint32_t code) { return code; });
  Sketch sketch;
  for (auto first = sorted.begin(); first != sorted.end();) {
    const auto end = std::find_if(first, sorted.end(), [first](auto own) { return own != *first; });
    keepCode(sketch, table[*first], end - first);
    first = end;
  }
  sortBins(sketch);
  return sketch;
}

}  // namespace taper
