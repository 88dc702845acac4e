#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/float_bits.h"

namespace taper {

/// Counts of magnitudes by a float32's exponent and top three mantissa bits: 8 bins an octave.
/// The bins are fixed, so one pass fills them and any two histograms add.
struct MagnitudeHistogram {
  static constexpr int kShift = 20;
  static constexpr std::size_t kBins = 1U << (31 - kShift);
  /// Bins from here up hold Inf and NaN. Bin 0 holds zeros, and magnitudes below 2^-129.
  static constexpr std::size_t kFirstNonfinite = bitsOf(kInfinity) >> kShift;

  std::vector<std::uint64_t> counts = std::vector<std::uint64_t>(kBins);

  static constexpr std::size_t binOf(float value) {
    return (bitsOf(value) & kFloatMagnitudeMask) >> kShift;
  }
  /// The least magnitude in a bin.
  static double edge(std::size_t bin) {
    return bin == kFirstNonfinite ? 0x1p128
                                  : floatFromBits(static_cast<std::uint32_t>(bin << kShift));
  }

  void add(float value, std::uint64_t times) { counts[binOf(value)] += times; }

  MagnitudeHistogram& operator+=(const MagnitudeHistogram& other) {
    for (std::size_t bin = 0; bin < kBins; ++bin) {
      counts[bin] += other.counts[bin];
    }
    return *this;
  }
};

/// Fills a histogram from many values. Neighbours often share a bin, so they take turns among
/// several tables, and no increment waits for the one before.
class MagnitudeCounter {
public:
  void add(std::span<const float> values) {
    const std::array counts{tables_[0].counts.data(), tables_[1].counts.data(),
                            tables_[2].counts.data(), tables_[3].counts.data()};
    std::size_t i = 0;
    for (; i + counts.size() <= values.size(); i += counts.size()) {
#pragma GCC unroll 4
      for (std::size_t table = 0; table < counts.size(); ++table) {
        ++counts[table][MagnitudeHistogram::binOf(values[i + table])];
      }
    }
    for (const float value : values.subspan(i)) {
      tables_[0].add(value, 1);
    }
  }

  void addTo(MagnitudeHistogram& total) const {
    for (const MagnitudeHistogram& table : tables_) {
      total += table;
    }
  }

private:
  std::array<MagnitudeHistogram, 4> tables_;
};

}  // namespace taper
