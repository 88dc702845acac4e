#pragma once

// These are the operands of a matrix product on any device. A product takes one row of inputs per
// token and gives one row of outputs per token.

#include <cstddef>
#include <cstdint>
#include <vector>

#include "kernels/base/index_range.h"
#include "kernels/formats/rounding.h"
#include "kernels/scaling/scale_rules.h"
#include "kernels/scaling/scale_table.h"

namespace taper {

/// The longest run of activations that is scaled at once without seeing the rest of its token.
constexpr std::size_t kTokenBlock = 128;

/// Scales change no more often than in NVFP4.
constexpr std::size_t kShortestBlock = 16;

/// Whether fast products can change a float32 scale every `length` inputs: 32, 64, or a multiple of
/// 128.
constexpr bool isProductBlock(std::size_t length) {
  return length == 32 || length == 64 || (length != 0 && length % kTokenBlock == 0);
}

/// In an operand, a HiF4 code has above this bit how often its group of four is doubled: 0 to 2.
constexpr int kDoublingsShift = 4;

/// Returns the *element* for each byte of an operand. It is the format's `decodeTable`, with HiF4's
/// doublings applied.
std::span<const float> elementTable(const Format& format);

/// Adds the doublings to a matrix of HiF4 codes. `words` has a scale for each 64 of a row, or fewer
/// at its end.
void addDoublings(std::span<std::uint8_t> codes, std::size_t columns,
                  std::span<const std::uint32_t> words);

/// A matrix of float32 weights, with one row per output.
struct FloatMatrix {
  std::size_t outputs = 0;
  std::size_t inputs = 0;
  std::vector<float> values;
};

/// A matrix of weights as a format's codes, one to a byte and one row per output. A weight is its
/// element, times the factor of its output and its block of inputs, times `globalFactor`. Inf
/// counts as NaN.
struct CodedMatrix {
  const Format* format = nullptr;
  std::size_t outputs = 0;
  std::size_t inputs = 0;
  std::vector<std::uint8_t> codes;
  std::size_t blockLength =
      0;  ///< 16 in NVFP4, or see `isProductBlock`. It may be longer than a row.
  std::vector<float> factors;  ///< Indexed by block, then by output.
  float globalFactor = 1;      ///< NVFP4's second level, which keeps `factors` as short as E4M3.

  /// Sets the factors and doublings, once the rest is there. `scales` must cover a whole tensor, in
  /// which an output's weights start at `first + output · outputStride` and lie `inputStride`
  /// apart.
  void takeScales(const ScaleTable& scales, std::size_t first, std::size_t outputStride,
                  std::size_t inputStride);

  std::size_t blockCount() const { return divideRoundingUp(inputs, blockLength); }
  double factorAt(std::size_t output, std::size_t input) const {
    return double{factors[input / blockLength * outputs + output]} * globalFactor;
  }
};

/// How activations are quantized on their way into a product.
struct ActivationRule {
  /// Which values share a scale. In NVFP4 that is the global scale, above those of each 16 values.
  enum class Scope : std::uint8_t { Fixed, Tensor, Token, Block };

  const Format* format = nullptr;
  RoundingRule rounding;
  Scope scope = Scope::Fixed;
  std::size_t blockLength = kTokenBlock;  ///< 32, 64 or 128 in `Scope::Block`; otherwise 128.
  float fixedScale = 1;
  float target = 1;
  bool pow2 = false;
  MxRule mxRule = MxRule::Floor;

  /// Returns how many consecutive values a product can sum before it applies their factor.
  std::size_t factorLength() const {
    return format->scaleKind == ScaleKind::Nv ? format->blockSize : blockLength;
  }
  AmaxRule amaxRule() const;
  float scaleOf(float amax) const { return amaxRule().scaleOf(amax); }
};

/// Whether BF16 holds every value of a format.
bool fitsBf16(const Format& format);

/// Whether every element of a format is its smallest value times a *level*, a whole number that
/// fits a signed byte. That holds for INT8 and all 4-bit formats, so integer dot products take
/// them.
bool hasLevels(const Format& format);

/// Whether the fast products decode weights of this format.
bool hasFastWeights(const Format& format);

}  // namespace taper
