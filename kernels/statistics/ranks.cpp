#include "kernels/statistics/ranks.h"

#include <cmath>

namespace taper {

RankTable::RankTable(const Format& format)
    : tiesAway_(format.defaultRounding == Rounding::Away ? 1 : 0) {
  constexpr int kAllDropped = kFloatMantissaBits + 2;
  std::int64_t firstRank = 1;
  for (int exponent = std::min(format.minExponent, -kFloatBias); exponent <= kFloatBias;
       ++exponent) {
    const int mantissaBits = exponent - std::ilogb(format.stepAt(exponent));
    const std::int64_t values = mantissaBits < 0 ? 0 : std::int64_t{1} << mantissaBits;
    if (const int field = exponent + kFloatBias; field >= 0) {
      const int stored = field == 0 ? kFloatMantissaBits - 1 : kFloatMantissaBits;
      droppedBits_[field] = std::clamp(stored - mantissaBits, 0, kAllDropped);
      offsets_[field] = values == 0 ? 0 : static_cast<std::int32_t>(firstRank - values);
    }
    firstRank += values;
  }
}

}  // namespace taper
