#pragma once

// How close two runs must be, by the type that they compute in.

#include <optional>
#include <string>

#include "datasets/tensor.h"
#include "kernels/statistics/difference_sums.h"

namespace taper {

struct Precision {
  std::string name;                ///< As on the command line: "bf16".
  const Format* format = nullptr;  ///< Null for float64 and integers.
  double epsilon = 0;              ///< The finest relative spacing of its values; 0 for integers.

  static Precision of(const Format& format);
  static Precision of(const Tensor& tensor);

  bool isInteger() const { return epsilon == 0; }
  bool hasFewBits() const { return format != nullptr && format->bits <= 8; }
  /// The relative error that sums in another order can leave.
  double summationError() const;
};

inline const Precision& coarser(const Precision& one, const Precision& other) {
  return other.epsilon > one.epsilon ? other : one;
}

/// What a pair of tensors is held to.
struct PairLimits {
  Tolerance tolerance;
  /// Unless the tolerance was given, there is a limit on the whole as well.
  std::optional<double> relativeError;

  bool areMetBy(const DifferenceSums& sums) const {
    const bool isOver = relativeError && sums.tellingError() > *relativeError;
    return sums.within == sums.count && !isOver;
  }
};

/// By type and magnitude. docs/compare.md has the table, and what it was tried on.
PairLimits usualLimits(const Precision& precision, const DifferenceSums& sums, Role role);

}  // namespace taper
