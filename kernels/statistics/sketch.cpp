#include "kernels/statistics/sketch.h"

#include <algorithm>
#include <span>

namespace taper {
namespace {

/// Returns the distance from `base` to the next float32 away from zero, with the sign of `base`.
double unitOf(std::uint32_t base) {
  return static_cast<double>(floatFromBits(base + 1)) - floatFromBits(base);
}

/// Returns count² times the variance of the offsets. It is exact for fewer than 2^48 members.
__uint128_t spreadOf(const SketchBin& bin) {
  const __uint128_t squares = static_cast<__uint128_t>(bin.squaresHigh) << 64 | bin.squaresLow;
  return squares * bin.count - static_cast<__uint128_t>(bin.sum) * bin.sum;
}

void addTo(SketchBin& total, const SketchBin& part) {
  total.count += part.count;
  total.sum += part.sum;
  total.squaresLow += part.squaresLow;
  total.squaresHigh += part.squaresHigh + (total.squaresLow < part.squaresLow ? 1 : 0);
}

}  // namespace

double SketchBin::mean() const {
  if (count == 1) {
    return floatFromBits(base + static_cast<std::uint32_t>(sum));
  }
  const double offset = static_cast<double>(sum) / static_cast<double>(count);
  return sum == 0 ? floatFromBits(base) : floatFromBits(base) + offset * unitOf(base);
}

double SketchBin::variance() const {
  const double unit = unitOf(base) / static_cast<double>(count);
  return static_cast<double>(spreadOf(*this)) * unit * unit;
}

bool SketchBin::holdsOneValue() const {
  return count == 1 || spreadOf(*this) == 0;
}

std::uint64_t Sketch::finiteCount() const {
  std::uint64_t count = 0;
  for (const SketchBin& bin : bins) {
    count += bin.count;
  }
  return count;
}

void Sketch::merge(const Sketch& other) {
  range.include(other.range);
  nonfinite += other.nonfinite;
  if (other.bins.empty()) {
    return;
  }
  std::vector<SketchBin> both(bins.size() + other.bins.size());
  std::ranges::merge(bins, other.bins, both.begin(), {}, &SketchBin::base, &SketchBin::base);
  auto last = both.begin();
  for (const SketchBin& bin : std::span(both).subspan(1)) {
    if (last->base == bin.base) {
      addTo(*last, bin);
    } else {
      *++last = bin;
    }
  }
  bins.assign(both.begin(), last + 1);
}

}  // namespace taper
