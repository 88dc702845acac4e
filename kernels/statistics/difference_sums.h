#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <span>

namespace taper {

/// A reference value at or below this is taken to be an attention mask.
constexpr double kMask = -8192;

/// A value agrees with the reference r if it is within `absolute + relative · |r|` of it.
struct Tolerance {
  double absolute = 0;
  double relative = 0;
  double ofMasks = relative;  ///< This replaces `relative` where r is an attention mask.

  double at(double reference) const {
    return absolute + (reference <= kMask ? ofMasks : relative) * std::fabs(reference);
  }

  bool operator==(const Tolerance&) const = default;
};

/// Sums up how two tensors differ. The sums and maxima cover only pairs of two finite values.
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
  std::uint64_t unmatched = 0;    ///< Pairs with a NaN or Inf that the other side lacks.
  std::uint64_t within = 0;       ///< Pairs within the tolerance, or with the same NaN or Inf.
  std::uint64_t sameSign = 0;     ///< Pairs of equal sign, where zero counts as a third sign.
  std::uint64_t informative = 0;  ///< Pairs that show a magnitude: not masks or shared zeros.
  Side reference;
  Side other;
  double informativeSquares =
      0;  ///< The sum of the reference's squares over the `informative` pairs.
  double informativeAmax = 0;
  double informativeSquaredErrors = 0;
  double products = 0;
  double errors = 0;
  double squaredErrors = 0;
  double maxError = 0;
  double maxRelativeError = 0;  ///< This leaves out pairs whose reference is zero.

  void add(double first, double second, const Tolerance& tolerance);
  DifferenceSums& operator+=(const DifferenceSums& more);

  // These three return NaN if there is no finite pair.
  double meanError() const { return errors / static_cast<double>(finite); }
  double rmse() const { return std::sqrt(squaredErrors / static_cast<double>(finite)); }
  double sqnrDb() const { return 10 * std::log10(reference.squares / squaredErrors); }
  /// Returns the cosine similarity, which is 1 if both sides are all zeros.
  double cosine() const;
  /// Returns the reference's root mean square, leaving out masks and shared zeros.
  double magnitude() const;
  /// Returns the L2 norm of the difference divided by that of the reference.
  double relativeError() const;
  /// Returns the relative error, leaving out masks and shared zeros.
  double informativeError() const;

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
