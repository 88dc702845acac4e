#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace taper {

/// What quantizing did to some values. Errors cover the finite inputs; an input that came out as
/// NaN or Inf has an infinite error.
struct ErrorSums {
  std::uint64_t count = 0;
  std::uint64_t nonfinite = 0;  ///< NaN and Inf inputs.
  std::uint64_t underflow = 0;  ///< Nonzero inputs that became zero.
  std::uint64_t overflow = 0;   ///< Finite inputs that rounded past the largest value.
  double signal = 0;            ///< The sum of squared inputs.
  double noise = 0;             ///< The sum of squared errors.
  double maxError = 0;

  /// Adds `times` copies of one input and the value that it came back as.
  void add(double input, double output, std::uint64_t times = 1);
  ErrorSums& operator+=(const ErrorSums& other);

  /// 0 when there is no finite input.
  double mse() const;
  /// +Inf when lossless, -Inf when an error is infinite, NaN when there is no signal.
  double sqnrDb() const;

  bool operator==(const ErrorSums&) const = default;
};

/// Sums in progress. Value i goes to lane i mod 8, so that vectors of any width add the same
/// numbers in the same order and reach the same bits.
struct ErrorLanes {
  static constexpr std::size_t kLanes = 8;

  std::array<double, kLanes> signal{};
  std::array<double, kLanes> noise{};
  ErrorSums rest;  ///< Everything but the two sums.

  ErrorSums total() const;
};

}  // namespace taper
