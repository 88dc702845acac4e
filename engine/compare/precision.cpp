#include "engine/compare/precision.h"

#include "kernels/formats/catalog.h"

namespace taper {
namespace {

constexpr double kFloatEpsilon = std::numeric_limits<float>::epsilon();
constexpr double kHalfEpsilon = 0x1p-10;

PairLimits wideLimits(const Precision& precision, const DifferenceSums& sums, Role role) {
  // A gradient has been through the network twice, and is a sum that largely cancels.
  const double whole =
      (isGradient(role) ? 4 : 1) * (precision.epsilon == kFloatEpsilon ? 6e-5 : 1e-9);
  // A sum's error follows its largest terms, so the tolerance grows with a tensor's outliers.
  const double ofOutliers = sums.informativeAmax / (isGradient(role) ? 2 : 4);
  return {{whole * std::max(sums.magnitude(), ofOutliers), 0, whole}, whole};
}

PairLimits narrowLimits(const Precision& precision, const DifferenceSums& sums,
                        const TypicalErrors& typical, Role role, const Upstream& upstream) {
  const double epsilon = precision.epsilon;
  double whole = std::min(12 * epsilon, 0.25);
  if (isGradient(role)) {
    // A share of about ε of a ReLU's values switch on or off, each with its whole gradient. Also,
    // one token can hold most of a gradient and be far off, the more so the noisier all values are.
    whole = std::clamp(80 * typical.relativeError(), std::min(4 * std::sqrt(epsilon), 0.4), 4.0);
  }
  // A narrow type's errors grow with depth, so a value fails only if it stands out from the rest.
  const double usual = sums.informativeError() <= whole ? sums.informativeError() : whole;
  // A bounded function such as tanh has no large values, yet passes on the errors of its input's.
  const bool isBounded = sums.informativeAmax <= 2 * sums.magnitude();
  const double ofValue = std::max((4 * epsilon + 16 * usual) * sums.informativeAmax,
                                  isBounded ? 64 * epsilon * sums.magnitude() : 0);
  // A weight's gradient is a sum over tokens, so it has the gain of those that weigh most.
  const double inherited = role == Role::WeightGradient ? upstream.gain : 0;
  const double drift = std::max({10 * epsilon, 0.03, 1.5 * typical.gainScatter});
  return {.tolerance = {std::min(ofValue, (isGradient(role) ? 8 : 0.75) * sums.informativeAmax), 0,
                        std::min(whole, 0.25)},
          .relativeError = whole,
          .leastGain = std::min(inherited, 0.0) - drift,
          .greatestGain = std::max(inherited, 0.0) + drift};
}

/// Returns limits that rounding stays under, even in large groups and after GPTQ has spread its
/// errors. Wrong scales, zero points or orders exceed them.
PairLimits codeLimits(std::size_t bits, const DifferenceSums& sums) {
  constexpr std::array kByBits{0.85, 0.55, 0.35, 0.2};
  // From 6 bits on, the error follows the quantization step, which is largest with a single scale.
  const double step = sums.informativeAmax / static_cast<double>((1U << (bits - 1)) - 1);
  const double bySteps =
      sums.magnitude() > 0 ? std::clamp(0.6 * step / sums.magnitude(), 0.02, 0.55) : 0;
  const double whole = bits < 6 ? kByBits.at(bits - 2) : bySteps;
  const double drift = bits < 6 ? whole / 2 : std::max(0.03, whole * whole);
  return {.tolerance = {sums.informativeAmax, 0, whole},
          .relativeError = whole,
          .leastGain = -drift,
          .greatestGain = drift};
}

}  // namespace

Precision Precision::of(const Format& format) {
  const int bits = std::ranges::max(format.binades, {}, &Binade::mantissaBits).mantissaBits;
  return {format.name, &format, std::ldexp(1.0, -bits)};
}

Precision Precision::of(const Tensor& tensor) {
  const Format* own = tensor.storedFormat();
  if (!tensor.scheme().empty() && (own == nullptr || own->bits != 8 || own->integer)) {
    const std::size_t bits = std::clamp<std::size_t>(tensor.quantized->codeBits, 2, 8);
    return {tensor.typeName(), &formatNamed("fp32"), std::ldexp(1.0, 2 - static_cast<int>(bits)),
            bits};
  }
  if (own != nullptr) {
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

FailedLimit PairLimits::firstFailedLimit(const DifferenceSums& sums,
                                         const TypicalErrors& typical) const {
  if (sums.within < sums.count) {
    return FailedLimit::Value;
  }
  // A softmax can move all its small values alike, so the large ones must have the gain too.
  if ((typical.gain < leastGain || typical.gain > greatestGain) &&
      wholeGainOf(sums) / typical.gain > 0.5) {
    return FailedLimit::Gain;
  }
  if (relativeError && sums.informativeError() > *relativeError) {
    return FailedLimit::Whole;
  }
  if (typical.error > error) {
    return FailedLimit::TypicalValue;
  }
  if (typical.largeError > largeError) {
    return FailedLimit::Tail;
  }
  if (typical.zeroedRow > zeroedRow) {
    return FailedLimit::ZeroedRow;
  }
  return typical.centredError > centredError ? FailedLimit::Pattern : FailedLimit::None;
}

PairLimits defaultLimits(const Precision& precision, const DifferenceSums& sums,
                         const TypicalErrors& typical, Role role, const Upstream& upstream) {
  if (precision.isInteger()) {
    return {};
  }
  if (precision.codeBits > 0) {
    return codeLimits(precision.codeBits, sums);
  }
  const bool isWide = precision.epsilon <= kFloatEpsilon;
  PairLimits limits = isWide ? wideLimits(precision, sums, role)
                             : narrowLimits(precision, sums, typical, role, upstream);
  // Zeros in place of the values would make the typical error 1, and shuffling them 1.4.
  const std::array shares = isWide ? std::array{0.01, 0.1} : std::array{0.5, 0.75};
  const double share = shares.at(isGradient(role) ? 1 : 0);
  const double noise = std::min(std::max(0.3, 3 * upstream.typicalError), share);
  // Small values underflow, and most of a saturated activation's may be zero or next to it.
  const double least = std::max<double>(
      0x1p-20 * typical.large,
      precision.epsilon == kHalfEpsilon ? 0x1p-24 : std::numeric_limits<float>::min());
  // A common offset leaves fewer digits for the part of the values that varies.
  const double resolution = isWide ? *limits.relativeError : precision.epsilon / 2;
  limits.error = std::max(noise * typical.magnitude, least);
  limits.largeError = std::max(std::max(0.25, 5 * typical.relativeError()) * typical.large, least);
  // A ReLU that only just fires in one run leaves a row of its weight's gradient zero in the other.
  if (role != Role::WeightGradient) {
    limits.zeroedRow = std::max(typical.magnitude / 2, least);
  }
  limits.centredError = std::max(
      {share * typical.spread, (isGradient(role) ? 8 : 1) * resolution * typical.magnitude, least});
  return limits;
}

}  // namespace taper
