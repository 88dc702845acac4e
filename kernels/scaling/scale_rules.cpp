#include "kernels/scaling/scale_rules.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/float_bits.h"
#include "kernels/formats/catalog.h"
#include "kernels/formats/codec.h"

namespace taper {
namespace {

constexpr int kE6m2Shift = kFloatMantissaBits - 2;
constexpr std::uint32_t kE6m2Smallest = bitsOf(0x1p-48F);
constexpr float kE6m2Largest = 0x1.8p15F;

/// Rounds to nearest, ties to even, keeping `mantissaBits`.
float keepBits(float value, int mantissaBits) {
  const int dropped = kFloatMantissaBits - mantissaBits;
  const std::uint32_t bits = bitsOf(value);
  const std::uint32_t raised = bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1);
  return floatFromBits(raised >> dropped << dropped);
}

float toBf16(float value) {
  return keepBits(value, 7);
}

float hif4Base(std::uint32_t word) {
  return floatFromBits(kE6m2Smallest + ((word & 0xFF) << kE6m2Shift));
}

float hif4Doubling(std::uint32_t word, std::size_t group) {
  return static_cast<float>(1U << ((word >> (8 + group / 2) & 1) + (word >> (16 + group) & 1)));
}

const Codec& e4m3() {
  static const Codec kCodec(formatNamed("e4m3"), {});
  return kCodec;
}

}  // namespace

int scaleBits(ScaleKind kind) {
  return kind == ScaleKind::Mx || kind == ScaleKind::Nv ? 8 : 32;
}

float powerOfTwoBelow(float scale) {
  return std::ldexp(1.0F, std::ilogb(scale));
}

float scaleFor(float amax, float target, bool powerOfTwo) {
  if (amax == 0) {
    return 1;
  }
  const float scale = std::clamp(target / amax, std::numeric_limits<float>::min(), kFloatMax);
  return powerOfTwo ? powerOfTwoBelow(scale) : scale;
}

std::uint32_t mxWord(const Format& format, float amax, MxRule rule) {
  if (amax == 0) {
    return kFloatBias;
  }
  int exponent = std::ilogb(amax) - format.maxExponent();
  if (rule == MxRule::Ceil && amax > std::ldexp(format.largest, exponent)) {
    ++exponent;
  }
  return std::clamp(exponent, -kFloatBias, kFloatBias) + kFloatBias;
}

float mxScale(std::uint32_t word) {
  return word == 0xFF ? kNan : std::ldexp(1.0F, kFloatBias - static_cast<int>(word));
}

float nvGlobalScale(float tensorAmax) {
  return scaleFor(tensorAmax, 448.0F * 6.0F, false);
}

std::uint32_t nvWord(float blockAmax, float globalScale) {
  static const std::span<const std::uint8_t> kCodes = encodeTable(e4m3());
  return kCodes[encodeIndex(bitsOf(blockAmax == 0 ? 1.0F : blockAmax * globalScale / 6.0F))];
}

float nvDivisor(std::uint32_t word) {
  static const std::span<const float> kValues = decodeTable(*e4m3().format);
  // A block whose scale underflowed holds values so small that they round to zero undivided.
  return word == 0 ? 1.0F : kValues[word & 0xFF];
}

std::uint32_t hif4Word(std::span<const float, kHif4Groups> maxima) {
  const float amax = std::ranges::max(maxima);
  const float wanted = amax == 0 ? 1.0F : toBf16(amax * toBf16(1.0F / 7.0F));
  const float base = keepBits(std::clamp(wanted, floatFromBits(kE6m2Smallest), kE6m2Largest), 2);
  const float reciprocal = toBf16(1.0F / base);

  std::uint32_t word = (bitsOf(base) - kE6m2Smallest) >> kE6m2Shift;
  for (std::size_t group = 0; group < kHif4Groups; ++group) {
    const bool ofEight = std::max(maxima[group], maxima[group ^ 1]) * reciprocal >= 4;
    const bool ofFour = maxima[group] * reciprocal >= (ofEight ? 4.0F : 2.0F);
    word |= (ofEight ? 1U : 0U) << (8 + group / 2) | (ofFour ? 1U : 0U) << (16 + group);
  }
  return word;
}

float hif4Scale(std::uint32_t word, std::size_t group) {
  return toBf16(1.0F / hif4Base(word)) / hif4Doubling(word, group);
}

float hif4Unscale(std::uint32_t word, std::size_t group) {
  return hif4Base(word) * hif4Doubling(word, group);
}

}  // namespace taper
