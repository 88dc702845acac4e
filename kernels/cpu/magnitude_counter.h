#pragma once

#include <array>
#include <span>

#include "kernels/statistics/magnitude_histogram.h"

namespace taper {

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
