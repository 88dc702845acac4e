#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "kernels/formats/rounding.h"

namespace taper {

/// A format in tables small enough for byte shuffles, which are twice as fast as gathers. Row 0
/// stands for all that is too small to round up, row 1 for the binade just below the format.
struct ShuffleTables {
  static constexpr int kRows = 48;
  static constexpr int kMaxMantissaBits = 3;

  std::uint8_t firstField = 0;  ///< The float32 exponent field of row 0.
  /// Half a step, in units of the seventh mantissa bit.
  std::array<std::uint8_t, kRows> halfSteps{};
  std::array<std::uint8_t, kRows> firstCodes{};
};

/// A format and a rounding rule, with the small tables that fast kernels derive from them.
struct Codec {
  Codec(const Format& codecFormat, const RoundingRule& roundingRule);

  const Format* format;
  RoundingRule rule;

  /// By a float32's exponent field: the format's step there.
  std::array<float, 256> steps{};
  /// By a float32's exponent field: what to add to `magnitude / step` to get the code.
  std::array<std::uint32_t, 256> codeOffsets{};
  /// Absent for integers, and for formats with too many binades or mantissa bits.
  std::optional<ShuffleTables> shuffles;

  /// What becomes of special inputs, by sign (0 is positive).
  std::array<float, 2> ofOverflow{};
  std::array<float, 2> ofInfinity{};
  float ofNan = 0;
};

/// A float32's index in an `encodeTable`: its top 16 bits, then whether any other bit is set.
/// That is enough to round to 6 mantissa bits, the most that an 8-bit format has.
constexpr std::uint32_t encodeIndex(std::uint32_t bits) {
  return (bits >> 16) << 1 | ((bits & 0xFFFF) != 0 ? 1 : 0);
}

/// The reference's code for every `encodeIndex`, followed by padding for 32-bit loads. The format
/// has at most 8 bits and the rule is monotonic. Built on first use and kept.
std::span<const std::uint8_t> encodeTable(const Codec& codec);

/// The value of every code of a format of at most 16 bits. Any byte, or for a format wider than 8
/// bits any 16-bit word, is a valid index. Built on first use and kept.
std::span<const float> decodeTable(const Format& format);

}  // namespace taper
