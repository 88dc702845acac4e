#pragma once

// The innermost loops of the quantized matrix product. Outputs lie along the vectors, and each
// activation is broadcast. A *panel* is the weights of two vectors of outputs.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "kernels/cpu/product/block_product.h"
#include "kernels/product/byte_code.h"
#include "kernels/product/operands.h"

namespace taper {

/// Inputs per block of packed weights or tokens, and so the distance between two tokens' rows.
constexpr std::size_t kDepth = kTokenBlock;
/// Outputs per block of packed weights, and so the distance between two tokens' sums.
constexpr std::size_t kGroup = kTokenBlock;
/// Outputs in the widest panel. Both extents of a packed matrix are padded to a multiple.
constexpr std::size_t kWidestPanel = 32;

/// `sums[t][o] += (Σ tokens[t][i] · weight[o][i]) · tokenFactors[t] · outputFactors[o]`.
struct PanelProduct {
  const ByteCode* code = nullptr;
  const std::uint8_t* weights = nullptr;  ///< One vector per two inputs: see `placeInPanel`.
  std::size_t depth = 0;                  ///< Even, and at most kDepth.
  bool hasListed = true;                  ///< Whether any weight may be in the code's group 0.
  const float* outputFactors = nullptr;

  const std::byte* tokens = nullptr;  ///< As FP32 or as BF16.
  std::size_t tokenCount = 0;
  const float* tokenFactors = nullptr;

  float* sums = nullptr;
};

/// A row of weights for one input, with its outputs in the order of `placeInRow`.
struct WeightRow {
  const std::uint8_t* weights = nullptr;
  float factor = 0;
};

/// One instruction set's loops. Buffers are aligned to 64 bytes.
struct ProductKernels {
  std::string_view instructions;  ///< For the user: "FP32 multiply-adds".
  bool takesBf16 = false;
  std::size_t lanes = 0;       ///< FP32 values per vector.
  std::size_t tileTokens = 0;  ///< The most whose sums stay in registers.
  /// The most that leave registers to decode in. Further tokens stream past the weights that the
  /// first tile left decoded in the first-level cache.
  std::size_t registerTokens = 0;

  void (*multiplyPanel)(const PanelProduct& panel) = nullptr;
  /// Adds each row times its factor to `sums`, for outputs in whole multiples of 4 vectors.
  void (*addRows)(const ByteCode& code, std::span<const WeightRow> rows, IndexRange outputs,
                  float* sums) = nullptr;
  void (*multiplyBlock)(const BlockProduct& block, BlockRoom& room) = nullptr;
  /// Multiplies and adds in registers alone, and returns how many operations that took.
  double (*spin)(std::size_t rounds) = nullptr;

  std::size_t panelWidth() const { return 2 * lanes; }

  /// Where an output's weight for the first of two inputs lies; that for the second follows it.
  /// The order undoes the interleaving of bytes, which works within each 16.
  std::size_t placeInPanel(std::size_t output) const {
    const std::size_t lane = output % lanes;
    return lane / 4 * 16 + output / lanes * 8 + lane % 4 * 2;
  }

  std::size_t placeInRow(std::size_t output) const {
    const std::size_t within = output % (4 * lanes);
    return output - within + placeInPanel(within % panelWidth()) + within / panelWidth();
  }
};

/// Plain loops, for any processor.
const ProductKernels& portableProduct();

/// With AVX-512's BF16 dot products and VBMI's lookups. Null if this processor lacks them.
const ProductKernels* bf16Product();

}  // namespace taper
