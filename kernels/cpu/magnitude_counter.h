#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "kernels/statistics/magnitude_histogram.h"

namespace taper {

/// Fills a histogram from many values. Neighbours often share a bin, so they take turns among
/// several tables, and no increment waits for the one before.
class MagnitudeCounter {
public:
  void add(std::span<const float> values) {
    std::size_t i = 0;
    for (; i + kTables <= values.size(); i += kTables) {
#pragma GCC unroll 4
      for (std::size_t table = 0; table < kTables; ++table) {
        ++tables_[table][MagnitudeHistogram::binOf(values[i + table])];
      }
    }
    for (const float value : values.subspan(i)) {
      ++tables_[0][MagnitudeHistogram::binOf(value)];
    }
  }

  /// Counts `kCount` values whose bins are known.
  template <std::size_t kCount>
  void addBins(const std::uint32_t* bins) {
#pragma GCC unroll 16
    for (std::size_t i = 0; i < kCount; ++i) {
      ++tables_[i % kTables][bins[i]];
    }
  }

  /// Takes back what `addBins` counted. One table's count may wrap around, but their sum is right.
  void removeBins(std::span<const std::uint32_t> bins) {
    for (const std::uint32_t bin : bins) {
      --tables_[0][bin];
    }
  }

  void addTo(MagnitudeHistogram& total) const {
    for (const Table& table : tables_) {
      for (std::size_t bin = 0; bin < MagnitudeHistogram::kBins; ++bin) {
        total.counts[bin] += table[bin];
      }
    }
  }

private:
  static constexpr std::size_t kTables = 4;
  /// The padding keeps a bin's counters from being a multiple of 4 kB apart, at which a core takes
  /// them for one address.
  using Table = std::array<std::uint64_t, MagnitudeHistogram::kBins + 136>;

  std::array<Table, kTables> tables_{};
};

}  // namespace taper
