#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "kernels/base/index_range.h"
#include "kernels/cpu/product/block_product.h"
#include "kernels/ffn/ffn.h"
#include "kernels/product/byte_code.h"
#include "kernels/product/operands.h"

// The innermost loops of the quantized matrix product. Outputs lie along the vectors, and each
// activation is broadcast. A *panel* is the weights of two vectors of outputs, and a *quad* is four
// consecutive inputs.

namespace taper {

/// A packed block of weights or tokens has this many inputs. It is also the stride between tokens.
constexpr std::size_t kDepth = kTokenBlock;
/// A block of packed weights has this many outputs. It is also the stride between tokens' sums.
constexpr std::size_t kGroup = kTokenBlock;
/// The widest panel has this many outputs, and a packed matrix is padded to it.
constexpr std::size_t kWidestPanel = 32;
constexpr std::size_t kQuad = 4;
/// An AMX tile has this many rows of 64 bytes. Packed inputs are padded to a row of bytes, and the
/// loops may read a tile's rows past the last token.
constexpr std::size_t kAmxRows = 16;
constexpr std::size_t kAmxRowBytes = 64;
/// With this many tokens or fewer, most of an AMX tile would be idle, so vectors multiply instead.
constexpr std::size_t kMostVectorTokens = 4;

/// How a panel stores its weights.
enum class WeightLayout : std::uint8_t {
  /// A vector of `ByteCode` bytes for each two inputs: see `placeInPanel`.
  ByteCodes,
  /// The same for codes of 4 bits, with a quad's second vector in the upper halves of its first.
  NibbleCodes,
  /// Two vectors for each quad, in which an output's four levels fill a lane: see `placeInQuad`.
  Levels,
  /// The same for codes of 4 bits, with the second vector in the upper halves of the first.
  Nibbles,
  /// Nibbles, with two bits for each quad that say how often to halve them.
  Hif4,
};

constexpr std::size_t bitsPerWeight(WeightLayout layout) {
  return layout == WeightLayout::ByteCodes || layout == WeightLayout::Levels ? 8 : 4;
}

/// A quad's middle inputs change places, so that its even bytes are the first pair of inputs.
constexpr std::size_t placeInQuad(std::size_t input) {
  return input % 2 * 2 + input / 2 % 2;
}

/// Returns the offset of an output's `ByteCode` for the first of two inputs; the second's follows
/// it. This order undoes the interleaving of bytes, which works within each 16 bytes.
constexpr std::size_t placeInPanel(std::size_t output, std::size_t lanes) {
  const std::size_t lane = output % lanes;
  return lane / 4 * 16 + output / lanes * 8 + lane % 4 * 2;
}

constexpr std::size_t placeInRow(std::size_t output, std::size_t lanes) {
  const std::size_t within = output % (4 * lanes);
  return output - within + placeInPanel(within % (2 * lanes), lanes) + within / (2 * lanes);
}

/// How a matrix's weights and factors are decoded.
struct WeightCode {
  WeightLayout layout = WeightLayout::ByteCodes;
  const ByteCode* byteCode = nullptr;
  /// For codes of 4 bits: each one's level, and the low and the high byte of that in BF16.
  std::array<std::uint8_t, 16> levels{};
  std::array<std::uint8_t, 16> lows{};
  std::array<std::uint8_t, 16> highs{};
  /// Block formats' factors fit a byte each. The float32 is `leastFactor + (byte << factorShift)`.
  std::uint32_t leastFactor = 0;
  int factorShift = 0;
  float commonFactor = 1;  ///< This multiplies every factor.
};

/// The product of some tokens and one group of outputs, over at most kDepth inputs. For each block
/// of inputs, `sums[t][o] += (Σ tokens[t][i] · weight[o][i]) · tokenFactors[t] · factors[o]`.
struct GroupProduct {
  const WeightCode* code = nullptr;
  const std::uint8_t* weights = nullptr;
  std::size_t panels = 0;
  std::size_t panelBytes = 0;
  const bool* hasListed = nullptr;  ///< By panel: whether a weight is in the ByteCode's group 0.
  const std::uint32_t* halvings = nullptr;  ///< In HiF4, kGroup words for each 16 quads.
  /// One of these two has kGroup factors for each `factorLength` inputs.
  const float* factors = nullptr;
  const std::uint8_t* factorBytes = nullptr;
  std::size_t factorLength = 0;

  std::size_t depth = 0;        ///< The number of inputs, in whole quads.
  std::size_t blockLength = 0;  ///< No factor of either side changes within this many inputs.
  const std::byte* tokens = nullptr;
  std::size_t tokenCount = 0;
  /// These two have an entry for each token, and the next block's follow after `blockStride`.
  const float* tokenFactors = nullptr;
  const std::int32_t* tokenStarts = nullptr;  ///< See `OperandType::Int8`.
  std::size_t blockStride = 0;
  float* sums = nullptr;
};

/// A row of weights for one input, with its outputs in the order of `placeInRow`.
struct WeightRow {
  const std::uint8_t* weights = nullptr;
  float factor = 0;
};

/// What the loops take activations as. The integer types hold levels, and need them of the
/// weights too.
enum class OperandType : std::uint8_t {
  Fp32,
  Bf16,
  /// Without VNNI, x86's products of bytes saturate. Those of 16 bits are as fast, and exact.
  Int16,
  /// VNNI wants one side unsigned, so 128 is added to each weight. A token's sum makes up for that
  /// by starting at -128 times the sum of its levels.
  Int8,
  /// Bytes as in Int8, where both sides have 4-bit formats. Their products cannot saturate, and
  /// each half of a lane sums in 16 bits, from a start of its own.
  Int4,
};

constexpr std::size_t sizeOf(OperandType type) {
  return std::array<std::size_t, 5>{4, 2, 2, 1, 1}[static_cast<std::size_t>(type)];
}

constexpr bool isInteger(OperandType type) {
  return type != OperandType::Fp32 && type != OperandType::Bf16;
}

constexpr bool hasStarts(OperandType type) {
  return type == OperandType::Int8 || type == OperandType::Int4;
}

/// The loops of one instruction set for one type of operand. Buffers are aligned to 64 bytes.
struct ProductKernels {
  std::string_view instructions;  ///< A name for the user, such as "FP32 multiply-adds".
  OperandType operands = OperandType::Fp32;
  Products products = Products::Fp32;
  std::size_t lanes = 0;       ///< FP32 values per vector.
  std::size_t tileTokens = 0;  ///< The most tokens whose sums stay in registers.
  std::size_t shortestBlock = kShortestBlock;

  void (*multiplyGroup)(const GroupProduct& group) = nullptr;
  /// Multiplies and adds in registers alone, and returns how many operations that took. AMX has
  /// none.
  double (*spin)(std::size_t rounds) = nullptr;
  /// Adds each row times its factor to `sums`, for outputs in whole multiples of 4 vectors. Integer
  /// loops have none.
  void (*addRows)(const ByteCode& code, std::span<const WeightRow> rows, IndexRange outputs,
                  float* sums) = nullptr;
  /// Training's product, which neither integer loops nor AMX have.
  void (*multiplyBlock)(const BlockProduct& block, BlockWorkspace& room) = nullptr;
};

}  // namespace taper
