#include "kernels/cpu/sketcher.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/cpu/kernels.h"
#include "kernels/index_range.h"

namespace taper {
namespace {

// A count of 24 bits and a sum of 40 share one word, so the counters are emptied before 2^24.
constexpr int kCountShift = 40;
constexpr std::size_t kCapacity = (std::size_t{1} << 24) - 1;
// Small enough that the second loop over a piece finds it in the first-level cache.
constexpr std::size_t kPiece = 4096;

}  // namespace

// Scattered increments gain nothing from vectors, so these loops serve every instruction set.
void Sketcher::add(std::span<const float> values) {
  moments_.resize(1U << 16);
  IndexRange{0, values.size()}.forEachPiece(kPiece, [&](IndexRange range) {
    const std::span<const float> piece = values.subspan(range.begin, range.size());
    reserve(piece.size());
    sketch_.range.include(kernels().range(piece));
    Moments* moments = moments_.data();
#pragma GCC unroll 4
    for (const float value : piece) {
      const std::uint64_t offset = bitsOf(value) & 0xFFFF;
      Moments& bin = moments[bitsOf(value) >> 16];
      bin.countAndSum += offset + (std::uint64_t{1} << kCountShift);
      bin.squares += offset * offset;
    }
  });
}

void Sketcher::add(std::span<const std::uint8_t> codes, std::span<const float> table) {
  addCodes(codes, table);
}

void Sketcher::add(std::span<const std::uint16_t> codes, std::span<const float> table) {
  addCodes(codes, table);
}

template <class Code>
void Sketcher::addCodes(std::span<const Code> codes, std::span<const float> table) {
  table_ = table;
  codeCounts_.resize(std::size_t{1} << (8 * sizeof(Code)));
  IndexRange{0, codes.size()}.forEachPiece(kCapacity, [&](IndexRange range) {
    reserve(range.size());
    std::uint32_t* counts = codeCounts_.data();
#pragma GCC unroll 8
    for (const Code code : codes.subspan(range.begin, range.size())) {
      ++counts[code];
    }
  });
}

void Sketcher::reserve(std::size_t count) {
  if (pending_ + count > kCapacity) {
    flush();
  }
  pending_ += count;
}

void Sketcher::flush() {
  Sketch part;
  const auto keep = [&part](const SketchBin& bin) {
    if (std::isfinite(floatFromBits(bin.base))) {
      part.bins.push_back(bin);
    } else {
      part.nonfinite += bin.count;
    }
  };
  for (std::uint32_t top = 0; top < moments_.size(); ++top) {
    if (moments_[top].countAndSum != 0) {
      const Moments bin = std::exchange(moments_[top], {});
      const std::uint64_t sum = bin.countAndSum & ((std::uint64_t{1} << kCountShift) - 1);
      keep({top << 16, bin.countAndSum >> kCountShift, sum, bin.squares});
    }
  }
  for (std::size_t code = 0; code < codeCounts_.size(); ++code) {
    if (codeCounts_[code] != 0) {
      keep({bitsOf(table_[code]), std::exchange(codeCounts_[code], 0)});
      if (std::isfinite(table_[code])) {
        part.range.include(table_[code]);
      }
    }
  }
  if (!std::ranges::is_sorted(part.bins, {}, &SketchBin::base)) {
    std::ranges::sort(part.bins, {}, &SketchBin::base);
  }
  sketch_.merge(part);
  pending_ = 0;
}

Sketch Sketcher::finish() {
  flush();
  return std::exchange(sketch_, {});
}

}  // namespace taper
