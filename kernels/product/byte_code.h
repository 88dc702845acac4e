#pragma once

#include <array>
#include <cstdint>

#include "kernels/formats/format.h"

namespace taper {

/// A format's finite values under other byte codes, which 16-entry shuffles turn into BF16. Packed
/// weights hold these bytes: HiF8's own codes would need 128-entry lookups, which few processors
/// have.
///
/// A byte is a sign, three bits `p`, and four bits that name a group of up to 8 magnitudes. Group
/// 0 is a plain list of the smallest, zero among them. In any other, the top bits of `p` are the
/// mantissa, and each step of the bits below them raises the exponent by 2.
struct ByteCode {
  static constexpr unsigned kGroups = 16;
  using Nibbles = std::array<std::uint8_t, kGroups>;

  // By group. All are 0 for group 0.
  Nibbles highs{};     ///< The BF16's high byte where `p` is 0.
  Nibbles stepBits{};  ///< The bits of `p` that add to it; and bit 7, to make a shuffle give 0.
  Nibbles lowBits{};   ///< The bits of `byte | 0x80` that are the low byte.
  // By `p`, in group 0.
  Nibbles listedHighs{};
  Nibbles listedLows{};

  /// The same by a byte's low 7 bits, for processors with long lookups.
  std::array<std::uint8_t, 128> allHighs{};
  std::array<std::uint8_t, 128> allLows{};
  /// The same by the whole byte.
  std::array<float, 256> values{};

  /// By the format's own code. NaN and Inf have no byte, and get that of zero.
  std::array<std::uint8_t, 256> bytes{};
};

/// Null if the format's values do not fall into such groups, as with more than 8 bits, more than
/// 3 mantissa bits, or the range of E5M2 FNUZ. Built on first use and kept.
const ByteCode* byteCodeOf(const Format& format);

}  // namespace taper
