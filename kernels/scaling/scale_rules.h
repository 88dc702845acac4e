#pragma once

// These rules derive each kind of scale from the amax, the greatest finite magnitude. A scale is
// stored as a *word*: a float32's bits, or a block format's own code. An amax of 0 gives scale 1.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>

#include "kernels/base/float_bits.h"
#include "kernels/base/host_device.h"
#include "kernels/formats/format.h"

namespace taper {

/// How an MX block's shared exponent is rounded.
enum class MxRule : std::uint8_t {
  Floor,  ///< The OCP specification: floor(log2 amax) - emax. The top of a block may clip.
  Ceil,   ///< Transformer Engine: ceil(log2(amax / largest)). Nothing clips.
};

/// Returns how many bits it takes to store one scale of this kind.
int scaleBits(ScaleKind kind);

/// Returns the greatest power of two that is at most `scale`.
TAPER_HOST_DEVICE inline float powerOfTwoBelow(float scale) {
  return ldexpf(1, ilogbf(scale));
}

/// Returns `target / amax`, kept finite and positive, and rounded down to a power of two if asked.
TAPER_HOST_DEVICE inline float scaleFor(float amax, float target, bool powerOfTwo) {
  if (amax == 0) {
    return 1;
  }
  using Limits = std::numeric_limits<float>;
  const float scale = std::clamp(target / amax, Limits::min(), Limits::max());
  return powerOfTwo ? powerOfTwoBelow(scale) : scale;
}

/// Returns an MX block's E8M0 code. `largest` is the element format's largest value, at least 2.
constexpr std::uint32_t mxWord(float largest, float amax, MxRule rule) {
  if (amax == 0) {
    return kFloatBias;
  }
  const auto fieldOf = [](float value) {
    return static_cast<int>(bitsOf(value) >> kFloatMantissaBits);
  };
  const bool clips = (bitsOf(amax) & kFloatMantissaMask) > (bitsOf(largest) & kFloatMantissaMask);
  const int exponent = fieldOf(amax) - fieldOf(largest) + (rule == MxRule::Ceil && clips ? 1 : 0);
  return std::max(exponent + kFloatBias, 0);
}

/// Returns the factor that takes an MX block's values into the element format's range.
constexpr float mxScale(std::uint32_t word) {
  constexpr std::uint32_t kLast = 2 * kFloatBias;
  if (word >= kLast) {
    return word == kLast ? 0x1p-127F : kNan;
  }
  return floatFromBits((kLast - word) << kFloatMantissaBits);
}

/// Returns NVFP4's scale for the whole tensor.
float nvGlobalScale(float tensorAmax);

/// Returns the E4M3 code of an NVFP4 block's scale, rounded to nearest with ties to even.
constexpr std::uint32_t nvWord(float blockAmax, float globalScale) {
  const float wanted = std::min(blockAmax == 0 ? 1.0F : blockAmax * globalScale / 6.0F, 448.0F);
  if (wanted < 0x1p-6F) {
    // E4M3's subnormals are as far apart as the float32 values from 2^14 on.
    return bitsOf(wanted + 0x1p14F) - bitsOf(0x1p14F);
  }
  return (bitsOf(keepMantissaBits(wanted, 3)) - bitsOf(0x1p-7F)) >> 20;
}

/// Returns the value of an NVFP4 block's E4M3 code. Code 0 gives 1, since a block whose scale
/// underflowed holds values so small that they round to zero undivided.
constexpr float nvDivisor(std::uint32_t word) {
  const std::uint32_t code = word & 0x7F;
  if (word == 0 || code == 0x7F) {
    return word == 0 ? 1 : kNan;
  }
  const float magnitude =
      code < 8 ? static_cast<float>(code) * 0x1p-9F : floatFromBits(bitsOf(0x1p-7F) + (code << 20));
  return (word & 0x80) != 0 ? -magnitude : magnitude;
}

constexpr std::size_t kHif4Group = 4;
constexpr std::size_t kHif4Groups = 16;

constexpr int kE6m2Shift = kFloatMantissaBits - 2;
constexpr std::uint32_t kE6m2Smallest = bitsOf(0x1p-48F);
constexpr std::uint32_t kE6m2Largest = bitsOf(0x1.8p15F);

/// Packs a HiF4 block's scales, given the maxima of its 16 groups of 4. Bits 0-7 hold the
/// E6M2 code, bits 8-15 a doubling bit for each 8 values, and bits 16-31 one for each 4.
constexpr std::uint32_t hif4Word(std::span<const float, kHif4Groups> maxima) {
  float amax = 0;
  for (const float maximum : maxima) {
    amax = std::max(amax, maximum);
  }
  const float wanted = amax == 0 ? 1.0F : roundToBf16(amax * roundToBf16(1.0F / 7.0F));
  const float base = keepMantissaBits(
      std::clamp(wanted, floatFromBits(kE6m2Smallest), floatFromBits(kE6m2Largest)), 2);
  const float reciprocal = roundToBf16(1.0F / base);

  std::uint32_t word = (bitsOf(base) - kE6m2Smallest) >> kE6m2Shift;
  for (std::size_t group = 0; group < kHif4Groups; ++group) {
    const bool ofEight = std::max(maxima[group], maxima[group ^ 1]) * reciprocal >= 4;
    const bool ofFour = maxima[group] * reciprocal >= (ofEight ? 4.0F : 2.0F);
    word |= (ofEight ? 1U : 0U) << (8 + group / 2) | (ofFour ? 1U : 0U) << (16 + group);
  }
  return word;
}

constexpr float hif4Base(std::uint32_t word) {
  return floatFromBits(kE6m2Smallest + ((word & 0xFF) << kE6m2Shift));
}

/// Returns how often a group's values are doubled: 0, 1 or 2.
constexpr std::uint32_t hif4Doublings(std::uint32_t word, std::size_t group) {
  return (word >> (8 + group / 2) & 1) + (word >> (16 + group) & 1);
}

constexpr float hif4Doubling(std::uint32_t word, std::size_t group) {
  return static_cast<float>(1U << hif4Doublings(word, group));
}

/// These two scale into and out of the elements' range. They are inverses only to BF16's precision.
constexpr float hif4Scale(std::uint32_t word, std::size_t group) {
  return roundToBf16(1.0F / hif4Base(word)) / hif4Doubling(word, group);
}

constexpr float hif4Unscale(std::uint32_t word, std::size_t group) {
  return hif4Base(word) * hif4Doubling(word, group);
}

/// Derives the scale of some activations from their amax, the greatest finite magnitude.
struct AmaxRule {
  enum class Kind : std::uint8_t { Fixed, Target, PowerOfTwo, Mx };

  Kind kind = Kind::Fixed;
  float value = 1;  ///< The scale, the target, or for MX the elements' largest value.
  MxRule mxRule = MxRule::Floor;

  TAPER_HOST_DEVICE float scaleOf(float amax) const {
    if (kind == Kind::Fixed) {
      return value;
    }
    return kind == Kind::Mx ? mxScale(mxWord(value, amax, mxRule))
                            : scaleFor(amax, value, kind == Kind::PowerOfTwo);
  }

  bool operator==(const AmaxRule&) const = default;
};

}  // namespace taper
