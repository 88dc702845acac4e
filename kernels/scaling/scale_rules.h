#pragma once

// How each kind of scale follows from the greatest finite magnitude of its values. A scale is kept
// as a word: a float32's bits, or a block format's own code. Values that are all zero get scale 1.

#include <cstdint>
#include <span>

#include "kernels/formats/format.h"

namespace taper {

/// How an MX block's shared exponent is rounded.
enum class MxRule : std::uint8_t {
  Floor,  ///< The OCP specification: floor(log2 amax) - emax. The top of a block may clip.
  Ceil,   ///< Transformer Engine: ceil(log2(amax / largest)). Nothing clips.
};

/// The bits that one scale of this kind takes.
int scaleBits(ScaleKind kind);

/// `target / amax` in float32: always finite and positive, and rounded down if `powerOfTwo`.
float scaleFor(float amax, float target, bool powerOfTwo);

/// The greatest power of two that is at most `scale`.
float powerOfTwoBelow(float scale);

/// An E8M0 code, and the factor that takes values into the elements' range.
std::uint32_t mxWord(const Format& format, float amax, MxRule rule);
float mxScale(std::uint32_t word);

/// NVFP4's scale for the whole tensor, a block's E4M3 code, and that code's divisor.
float nvGlobalScale(float tensorAmax);
std::uint32_t nvWord(float blockAmax, float globalScale);
float nvDivisor(std::uint32_t word);

/// HiF4's word, from the maxima of a block's 16 groups of 4: the E6M2 code in bits 0-7, the
/// doubling of each 8 values in bits 8-15, and that of each 4 in bits 16-31.
constexpr std::size_t kHif4Group = 4;
constexpr std::size_t kHif4Groups = 16;
std::uint32_t hif4Word(std::span<const float, kHif4Groups> maxima);
/// The factors into and out of the elements' range. They are inverses only to BF16's precision.
float hif4Scale(std::uint32_t word, std::size_t group);
float hif4Unscale(std::uint32_t word, std::size_t group);

}  // namespace taper
