#include "engine/compare/precision.h"

#include "kernels/formats/catalog.h"

namespace taper {
namespace {

constexpr double kFloatEpsilon = std::numeric_limits<float>::epsilon();

}  // namespace

Precision Precision::of(const Format& format) {
  const int bits = std::ranges::max(format.binades, {}, &Binade::mantissaBits).mantissaBits;
  return {format.name, &format, std::ldexp(1.0, -bits)};
}

Precision Precision::of(const Tensor& tensor) {
  if (const Format* own = tensor.quantizedAs != nullptr ? tensor.quantizedAs : tensor.type.format) {
    return of(*own);
  }
  if (tensor.type == ElementType::float32()) {
    return of(formatNamed("fp32"));
  }
  const bool isDouble = tensor.type == ElementType::float64();
  return {tensor.type.name(), nullptr, isDouble ? std::numeric_limits<double>::epsilon() : 0};
}

double Precision::summationError() const {
  // Narrow types sum in FP32, so only the last rounding can go the other way.
  return epsilon > kFloatEpsilon ? epsilon / 2 : 32 * epsilon;
}

PairLimits usualLimits(const Precision& precision, const DifferenceSums& sums, Role role) {
  if (precision.isInteger()) {
    return {};
  }
  // A gradient has been through the network twice, and is a sum that largely cancels.
  const double allowance = isGradient(role) ? 4 : 1;
  const double epsilon = precision.epsilon;
  if (epsilon <= kFloatEpsilon) {
    const double whole = allowance * (epsilon == kFloatEpsilon ? 6e-5 : 1e-9);
    // Errors follow the largest values of a sum's terms, so in a tensor with outliers, those.
    return {{whole * std::max(sums.magnitude(), sums.tellingAmax / 4), 0, whole}, whole};
  }
  // A narrow type's errors depend on the depth. What must not be is one value that stands out.
  const double whole = std::min(allowance * 8 * epsilon, 0.25);
  const double usual = sums.tellingError() <= whole ? sums.tellingError() : whole;
  return {{std::min(4 * epsilon + 6 * usual, 1.0) * sums.tellingAmax, 0, whole}, whole};
}

}  // namespace taper
