#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <span>

namespace taper {

/// From here down, a value of the reference is taken for an attention mask.
constexpr double kMask = -8192;

/// A value agrees with the reference r if it is within `absolute + relative · |r|` of it.
struct Tolerance {
  double absolute = 0;
  double relative = 0;
  double ofMasks = relative;  ///< Stands for `relative` where r is a mask.

  double at(double reference) const {
    return absolute + (reference <= kMask ? ofMasks : relative) * std::fabs(reference);
  }

  bool operator==(const Tolerance&) const = default;
};

/// How the values of two tensors differ. Sums and maxima cover the pairs that are both finite.
struct DifferenceSums {
  struct Side {
    std::uint64_t nans = 0;
    std::uint64_t infinities = 0;
    double squares = 0;
    double amax = 0;

    bool operator==(const Side&) const = default;
  };

  std::uint64_t count = 0;
  std::uint64_t finite = 0;
  std::uint64_t unmatched = 0;  ///< NaN or Inf that the other side lacks.
  std::uint64_t within = 0;     ///< The tolerance, or the same NaN or Inf.
  std::uint64_t sameSign = 0;   ///< Zero has a sign of its own.
  std::uint64_t telling = 0;    ///< All but masks and shared zeros, which say nothing of magnitude.
  Side reference;
  Side other;
  double tellingSquares = 0;  ///< Of the reference.
  double tellingAmax = 0;
  double tellingSquaredErrors = 0;
  double products = 0;
  double errors = 0;
  double squaredErrors = 0;
  double maxError = 0;
  double maxRelativeError = 0;  ///< Where the reference is not zero.

  void add(double first, double second, const Tolerance& tolerance);
  DifferenceSums& operator+=(const DifferenceSums& more);

  // These are NaN where there is nothing to take them from.
  double meanError() const { return errors / static_cast<double>(finite); }
  double rmse() const { return std::sqrt(squaredErrors / static_cast<double>(finite)); }
  double sqnrDb() const { return 10 * std::log10(reference.squares / squaredErrors); }
  /// 1 if both sides are all zeros.
  double cosine() const;
  /// The root mean square of the reference's telling values.
  double magnitude() const;
  /// The length of the difference over that of the reference.
  double relativeError() const;
  /// The same, of the telling values alone.
  double tellingError() const;

  bool operator==(const DifferenceSums&) const = default;
};

/// Pair i goes to lane i mod 8, so that vectors of any width reach the same bits.
using DifferenceLanes = std::array<DifferenceSums, 8>;

/// Adds the pairs to `lanes`, and returns the total.
template <class Real>
DifferenceSums sumDifferences(std::span<const Real> reference, const Real* other,
                              const Tolerance& tolerance, DifferenceLanes lanes = {}) {
  for (std::size_t i = 0; i < reference.size(); ++i) {
    lanes[i % lanes.size()].add(reference[i], other[i], tolerance);
  }
  DifferenceSums total;
  for (const DifferenceSums& lane : lanes) {
    total += lane;
  }
  return total;
}

}  // namespace taper
