#include "kernels/cpu/sketcher.h"

#include <algorithm>
#include <utility>

#include "kernels/base/index_range.h"
#include "kernels/cpu/kernels.h"

namespace taper {
namespace {

// A piece is small enough that the second loop over it finds it in the first-level cache.
constexpr std::size_t kSketchPiece = 4096;
// Up to this many values are sorted, which is quicker than clearing and searching 65,536 counters.
constexpr std::size_t kMostSorted = 4096;

}  // namespace

// Scattered increments gain nothing from vectors, so these loops serve every instruction set.
void Sketcher::add(std::span<const float> values) {
  if (values.size() <= kMostSorted) {
    sketch_.range.include(kernels().range(values));
    sketch_.merge(sketchBySorting(values));
    return;
  }
  moments_.resize(BinMoments::kBins);
  IndexRange{0, values.size()}.forEachPiece(kSketchPiece, [&](IndexRange range) {
    const std::span<const float> piece = values.subspan(range.begin, range.size());
    reserve(piece.size());
    sketch_.range.include(kernels().range(piece));
    BinMoments* moments = moments_.data();
#pragma GCC unroll 4
    for (const float value : piece) {
      const BinMoments one = BinMoments::of(value);
      BinMoments& bin = moments[BinMoments::binOf(value)];
      bin.countAndSum += one.countAndSum;
      bin.squares += one.squares;
    }
  });
}

void Sketcher::add(std::span<const std::uint8_t> codes, std::span<const float> table) {
  addCodes(codes, table);
}

void Sketcher::add(std::span<const std::uint16_t> codes, std::span<const float> table) {
  if (codes.size() <= kMostSorted) {
    sketch_.merge(sketchBySorting(codes, table));
  } else {
    addCodes(codes, table);
  }
}

template <class Code>
void Sketcher::addCodes(std::span<const Code> codes, std::span<const float> table) {
  table_ = table;
  codeCounts_.resize(std::size_t{1} << (8 * sizeof(Code)));
  IndexRange{0, codes.size()}.forEachPiece(BinMoments::kCapacity, [&](IndexRange range) {
    reserve(range.size());
    std::uint32_t* counts = codeCounts_.data();
#pragma GCC unroll 8
    for (const Code code : codes.subspan(range.begin, range.size())) {
      ++counts[code];
    }
  });
}

void Sketcher::reserve(std::size_t count) {
  if (pending_ + count > BinMoments::kCapacity) {
    flush();
  }
  pending_ += count;
}

void Sketcher::flush() {
  sketch_.merge(sketchOf(moments_));
  sketch_.merge(sketchOf(codeCounts_, table_));
  std::ranges::fill(moments_, BinMoments{});
  std::ranges::fill(codeCounts_, 0);
  pending_ = 0;
}

Sketch Sketcher::finish() {
  flush();
  return std::exchange(sketch_, {});
}

}  // namespace taper
