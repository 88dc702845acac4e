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

PairLimits usualLimits(const Precision& precision, double magnitude) {
  const double epsilon = precision.epsilon;
  if (precision.isInteger()) {
    return {};
  }
  if (epsilon < kFloatEpsilon) {
    return {{1e-9 * magnitude, 1e-9}};
  }
  if (epsilon == kFloatEpsilon) {
    return {{5e-5 * magnitude, 1e-5}};
  }
  return {{std::min(64 * epsilon, 1.0) * magnitude, std::min(16 * epsilon, 0.5)},
          std::min(8 * epsilon, 0.25)};
}

}  // namespace taper
