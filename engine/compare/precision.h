#pragma once

// Decides how close two runs must be, from the type that they compute in.

#include <optional>
#include <string>

#include "datasets/tensor/tensor.h"
#include "engine/compare/typical_errors.h"
#include "kernels/statistics/difference_sums.h"

namespace taper {

struct Precision {
  std::string name;                ///< The name on the command line, such as "bf16".
  const Format* format = nullptr;  ///< Null for float64 and integers.
  double epsilon = 0;              ///< The finest relative spacing of its values; 0 for integers.

  /// The width of another tool's integers, levels or codes of under 8 bits, whose spacing depends
  /// on their scales and not on their values. If set, `format` is FP32, in which they are read.
  std::size_t codeBits = 0;

  static Precision of(const Format& format);
  static Precision of(const Tensor& tensor);

  bool isInteger() const { return epsilon == 0; }
  bool hasFewBits() const { return codeBits > 0 || (format != nullptr && format->bits <= 8); }
  /// Returns the relative error that summing in another order can cause.
  double summationError() const;
};

inline const Precision& coarser(const Precision& one, const Precision& other) {
  return other.epsilon > one.epsilon ? other : one;
}

/// This tolerance covers dequantizing by dividing by the scale, or multiplying by its inverse.
constexpr Tolerance kUnscalingTolerance{.relative = 0x1p-21};

/// The first limit that a pair of tensors exceeds.
enum class FailedLimit : std::uint8_t {
  None,
  Value,
  Whole,
  Gain,
  TypicalValue,
  Tail,
  ZeroedRow,
  Pattern
};

/// Returns the least-squares factor from the reference to the other run, minus 1.
inline double wholeGainOf(const DifferenceSums& sums) {
  return sums.products / sums.reference.squares - 1;
}

/// What a gradient inherits from the output gradients that have passed before it.
struct Upstream {
  double typicalError = 0;  ///< Their greatest median error, relative to the median magnitude.
  double gain = 0;          ///< The `wholeGainOf` of the latest one.
};

/// The limits that a pair of tensors must meet. A tolerance that was given is the only limit.
struct PairLimits {
  Tolerance tolerance;
  std::optional<double> relativeError;
  // These limits apply to the `TypicalErrors`.
  double error = kInfinity;
  double centredError = kInfinity;
  double largeError = kInfinity;
  double zeroedRow = kInfinity;
  double leastGain = -kInfinity;
  double greatestGain = kInfinity;

  bool isGiven() const { return !relativeError; }
  FailedLimit firstFailedLimit(const DifferenceSums& sums, const TypicalErrors& typical) const;
};

/// Returns the default limits by type and magnitude. docs/compare.md lists and justifies them.
PairLimits defaultLimits(const Precision& precision, const DifferenceSums& sums,
                         const TypicalErrors& typical, Role role, const Upstream& upstream);

}  // namespace taper
