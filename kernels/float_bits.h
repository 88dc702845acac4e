#pragma once

#include <bit>
#include <cstdint>
#include <limits>

namespace taper {

constexpr int kFloatMantissaBits = 23;
constexpr int kFloatBias = 127;
constexpr std::uint32_t kFloatMantissaMask = 0x007FFFFF;
constexpr std::uint32_t kFloatMagnitudeMask = 0x7FFFFFFF;

constexpr float kFloatMax = std::numeric_limits<float>::max();
constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

constexpr std::uint32_t bitsOf(float value) {
  return std::bit_cast<std::uint32_t>(value);
}

constexpr float floatFromBits(std::uint32_t bits) {
  return std::bit_cast<float>(bits);
}

constexpr float floatFromBf16(std::uint16_t bits) {
  return floatFromBits(static_cast<std::uint32_t>(bits) << 16);
}

/// Rounded to nearest, with ties to even.
constexpr std::uint16_t bf16Bits(float value) {
  const std::uint32_t bits = bitsOf(value);
  const bool nan = (bits & kFloatMagnitudeMask) > bitsOf(kInfinity);
  return (nan ? bitsOf(kNan) : bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

/// The nearest float32, except that a finite value stays finite.
constexpr float narrowToFloat(double value) {
  const bool beyond = value > kFloatMax || value < -kFloatMax;
  if (beyond && value != kInfinity && value != -kInfinity) {
    return value > 0 ? kFloatMax : -kFloatMax;
  }
  return static_cast<float>(value);
}

}  // namespace taper
