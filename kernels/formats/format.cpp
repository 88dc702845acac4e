#include "kernels/formats/format.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/base/float_bits.h"

namespace taper {
namespace {

std::uint32_t signBit(const Format& format) {
  return 1U << (format.bits - 1);
}

/// Returns 2^exponent. A `Codec` asks for hundreds of these, and `ldexp` takes ten times as long.
double twoToThe(int exponent) {
  constexpr int kBias = 1023;
  return std::abs(exponent) < kBias
             ? std::bit_cast<double>(static_cast<std::uint64_t>(exponent + kBias) << 52)
             : std::ldexp(1.0, exponent);
}

double magnitudeOf(const Format& format, std::uint32_t code) {
  if (code == 0) {
    return 0;
  }
  if (code == format.infinityCode) {
    return kInfinity;
  }
  int exponent = format.minExponent;
  for (const Binade& binade : format.binades) {
    const std::uint32_t count = 1U << binade.mantissaBits;
    if (code >= binade.firstCode && code - binade.firstCode < count) {
      const double value =
          std::ldexp(count + (code - binade.firstCode), exponent - binade.mantissaBits);
      return value <= format.largest ? value : kNan;
    }
    ++exponent;
  }
  return kNan;
}

std::uint32_t magnitudeCode(const Format& format, double magnitude) {
  if (magnitude == 0) {
    return 0;
  }
  if (std::isinf(magnitude)) {
    return format.infinityCode.value_or(0);
  }
  const int exponent = std::ilogb(magnitude);
  const Binade& binade = format.binades.at(exponent - format.minExponent);
  const auto steps = static_cast<std::uint32_t>(magnitude / format.stepAt(exponent));
  return binade.firstCode + steps - (1U << binade.mantissaBits);
}

}  // namespace

double Format::smallest() const {
  return twoToThe(minExponent);
}

double Format::stepAt(int exponent) const {
  if (exponent < minExponent) {
    return smallest();
  }
  const Binade& binade = binades[std::min(exponent, maxExponent()) - minExponent];
  return twoToThe(exponent - binade.mantissaBits);
}

double valueOf(const Format& format, std::uint32_t code) {
  const std::uint32_t sign = code & signBit(format);
  const std::uint32_t rest = code & (signBit(format) - 1);
  if (format.integer) {
    return static_cast<double>(rest) - sign;
  }
  if (code == format.nanCode) {
    return kNan;
  }
  const double magnitude = magnitudeOf(format, rest);
  return sign != 0 && !std::isnan(magnitude) ? -magnitude : magnitude;
}

std::uint32_t codeOf(const Format& format, double value) {
  if (std::isnan(value)) {
    return format.nanCode.value_or(0);
  }
  const std::uint32_t magnitude = magnitudeCode(format, std::fabs(value));
  if (!std::signbit(value)) {
    return magnitude;
  }
  return format.integer ? 2 * signBit(format) - magnitude : signBit(format) | magnitude;
}

}  // namespace taper
