#pragma once

#include "kernels/cpu/buffer.h"
#include "kernels/cpu/product/product_kernels.h"

namespace taper {

/// The loops for a product, and how many inputs they may sum before a factor of either side
/// changes.
struct ProductPlan {
  const ProductKernels* loops = nullptr;
  std::size_t blockLength = kDepth;

  bool operator==(const ProductPlan&) const = default;
};

/// One token's quantized values for kDepth inputs, with zeros past the end of its row.
struct TokenBlock {
  alignas(64) std::array<float, kDepth> elements;
  std::array<float, kDepth / kShortestBlock> factors;  ///< One for each `factorLength` elements.
  std::size_t factorLength;
  float unit;  ///< The format's smallest value, of which integer loops take multiples.
};

/// Part of a tensor of quantized activations, laid out for the product's loops: by blocks of kDepth
/// inputs, then tokens. Tokens and inputs keep their numbers in the whole tensor.
class PackedTokens {
public:
  explicit PackedTokens(const ProductPlan& plan) : plan_(plan) {}

  /// Makes room for a part whose inputs start at a multiple of kDepth.
  void moveTo(IndexRange tokens, IndexRange inputs);

  /// Stores the block that starts at `input`. Threads may store different blocks at once.
  void put(std::size_t token, std::size_t input, const TokenBlock& block);

  const ProductPlan& plan() const { return plan_; }
  const ProductKernels& loops() const { return *plan_.loops; }
  IndexRange tokens() const { return tokens_; }
  IndexRange inputs() const { return inputs_; }
  std::size_t bytes() const { return operands_.bytes() + factors_.bytes() + starts_.bytes(); }

  /// Fills in the tokens' side of a product, for some of them and the block that starts at `input`.
  void describe(IndexRange tokens, std::size_t input, GroupProduct& product) const;

  /// Returns a block's dequantized values. The operands must be floats.
  std::array<float, kDepth> valuesAt(std::size_t token, std::size_t input) const;

private:
  std::size_t offsetOf(std::size_t token, std::size_t input) const {
    const std::size_t row =
        (input - inputs_.begin) / kDepth * tokens_.size() + token - tokens_.begin;
    return row * kDepth * sizeOf(loops().operands);
  }
  std::size_t factorIndex(std::size_t token, std::size_t input) const {
    return (input - inputs_.begin) / plan_.blockLength * tokens_.size() + token - tokens_.begin;
  }

  ProductPlan plan_;
  IndexRange tokens_;
  IndexRange inputs_;
  Buffer<std::byte> operands_;
  Buffer<float> factors_;
  Buffer<std::int32_t> starts_;
};

}  // namespace taper
