#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "kernels/formats/rounding.h"

namespace taper {

/// Describes a format in tables small enough for byte shuffles, which are twice as fast as gathers.
/// Row 0 is for values too small to round up, and row 1 for the binade just below the format.
struct ShuffleTables {
  static constexpr int kRows = 48;
  static constexpr int kMaxMantissaBits = 3;

  std::uint8_t firstField = 0;  ///< The float32 exponent field of row 0.
  /// Each row's entry is half the format's step there, in units of the seventh mantissa bit.
  std::array<std::uint8_t, kRows> halfSteps{};
  std::array<std::uint8_t, kRows> firstCodes{};
};

/// Gives a format's step by arithmetic, which is cheaper than a lookup in `Codec::steps`. Within
/// the format's range, the step in [2^e, 2^(e+1)) is 2^(e - m), or `smallest` if that is greater.
struct StepFormula {
  static constexpr int kMaxMantissaBits = 21;
  static constexpr int kBinadesPerEntry = 2;

  float smallest = 0;
  int mantissaBits = 0;  ///< This is m, unless the format tapers.
  bool tapers = false;
  /// Entry |e| / 2 mod 16 has the mantissa bits that a tapered format such as HiF8 lacks there.
  std::array<std::uint8_t, 16> lostBits{};
};

/// A format and a rounding rule, with the small tables that fast kernels derive from them.
struct Codec {
  Codec(const Format& codecFormat, const RoundingRule& roundingRule);

  const Format* format;
  RoundingRule rule;

  /// The format's step in each binade, indexed by a float32's exponent field.
  std::array<float, 256> steps{};
  /// Adding the entry for a float32's exponent field to `magnitude / step` gives the code.
  std::array<std::uint32_t, 256> codeOffsets{};
  /// These tables are absent for integers, and for formats with too many binades or mantissa bits.
  std::optional<ShuffleTables> shuffles;
  /// This formula is absent for formats that are about as fine as float32.
  std::optional<StepFormula> formula;

  /// These are the results for special inputs. The arrays are indexed by sign, with 0 for positive.
  std::array<float, 2> ofOverflow{};
  std::array<float, 2> ofInfinity{};
  float ofNan = 0;
};

/// Returns a float32's index in an `encodeTable`: its top 16 bits, then whether any other bit is
/// set. That is enough to round to 6 mantissa bits, the most that an 8-bit format has.
constexpr std::uint32_t encodeIndex(std::uint32_t bits) {
  return (bits >> 16) << 1 | ((bits & 0xFFFF) != 0 ? 1 : 0);
}

/// Returns the reference's code for every `encodeIndex`, padded for 32-bit loads. The format must
/// have at most 8 bits and the rule must be monotonic. The table is built on first use and kept.
std::span<const std::uint8_t> encodeTable(const Codec& codec);

/// Returns the value of every code of a format of at most 16 bits. Any byte, or above 8 bits any
/// 16-bit word, is a valid index. The table is built on first use and kept.
std::span<const float> decodeTable(const Format& format);

}  // namespace taper
