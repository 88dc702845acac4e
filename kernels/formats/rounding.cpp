#include "kernels/formats/rounding.h"

#include <algorithm>
#include <cmath>

#include "kernels/float_bits.h"

namespace taper {
namespace {

/// Uniform in (0, 1), and exact in float32.
double stochasticThreshold(std::uint32_t seed, std::size_t index) {
  const std::uint32_t bits = mixBits(mixBits(static_cast<std::uint32_t>(index)) + mixBits(seed));
  return ((bits >> 9) + 0.5) * 0x1p-23;
}

std::uint32_t lowestBit(const Origin& origin) {
  if (origin.type == SourceType::Bfloat16) {
    return bitsOf(origin.unscaled) >> 16 & 1;
  }
  // Adding the smallest normal value lines a subnormal half's bits up with a normal one's.
  const float magnitude = std::fabs(origin.unscaled);
  return bitsOf(magnitude < 0x1p-14F ? magnitude + 0x1p-14F : magnitude) >> 13 & 1;
}

double hybridThreshold(const Format& format, double magnitude, const Origin& origin) {
  const bool nearOne = magnitude >= 0x1p-3 && magnitude < 0x1p4;
  if (nearOne || magnitude < format.smallest() / 2) {
    return 0.5;
  }
  const std::uint32_t bits = bitsOf(narrowToFloat(magnitude));
  // A power-of-two scale leaves a 16-bit value a 16-bit value, whose low float32 bits are all 0.
  const bool sixteenBits = origin.type != SourceType::Float32 &&
                           ((bits ^ bitsOf(origin.unscaled)) & kFloatMantissaMask) == 0;
  const double threshold =
      sixteenBits ? (2 * lowestBit(origin) + 1) / 4.0 : (bits & 0x3FFF) * 0x1p-14;
  // What overflows when rounded to nearest overflows here too.
  return magnitude > format.largest ? std::min(threshold, 0.5) : threshold;
}

/// Whether a magnitude of `whole + fraction` steps goes to the next step.
bool roundsUp(const Format& format, const RoundingRule& rule, double magnitude, double whole,
              double fraction, const Origin& origin) {
  switch (rule.mode) {
    case Rounding::Even:
      return fraction > 0.5 || (fraction == 0.5 && std::fmod(whole, 2) == 1);
    case Rounding::Away:
      return fraction >= 0.5;
    case Rounding::Zero:
      return false;
    case Rounding::Stochastic:
      return fraction >= stochasticThreshold(rule.seed, origin.index);
    case Rounding::Hybrid:
      return fraction > 0 && fraction >= hybridThreshold(format, magnitude, origin);
    case Rounding::HybridAmct:
      return fraction >= hybridThreshold(format, magnitude, origin);
  }
  return false;
}

double nearestToInfinity(const Format& format, bool negative) {
  if (format.infinityCode) {
    return kInfinity;
  }
  return format.nanCode ? kNan : format.limit(negative);
}

double withSign(const Format& format, double magnitude, bool negative) {
  const bool signless = std::isnan(magnitude) || (magnitude == 0 && !format.negativeZero);
  return negative && !signless ? -magnitude : magnitude;
}

}  // namespace

Rounded roundValue(const Format& format, const RoundingRule& rule, double scaled,
                   const Origin& origin) {
  if (std::isnan(scaled)) {
    return {format.nanCode && !rule.nanToZero ? kNan : 0.0};
  }
  const bool negative = std::signbit(scaled);
  if (std::isinf(scaled)) {
    return {withSign(format, nearestToInfinity(format, negative), negative)};
  }

  const double magnitude = std::fabs(scaled);
  const double step = magnitude == 0 ? format.smallest() : format.stepAt(std::ilogb(magnitude));
  const double whole = std::floor(magnitude / step);
  const bool up = roundsUp(format, rule, magnitude, whole, magnitude / step - whole, origin);
  const double rounded = (up ? whole + 1 : whole) * step;
  if (rounded <= format.limit(negative)) {
    return {withSign(format, rounded, negative)};
  }
  // As in IEEE 754, rounding toward zero never makes an infinity.
  const bool clips = rule.overflow == Overflow::Saturate || rule.mode == Rounding::Zero;
  const double result = clips ? format.limit(negative) : nearestToInfinity(format, negative);
  return {withSign(format, result, negative), true};
}

float applyScale(float value, float scale) {
  const float scaled = value * scale;
  return std::isinf(scaled) && std::isfinite(value) ? std::copysign(kFloatMax, scaled) : scaled;
}

}  // namespace taper
