#pragma once

#include <vector>

#include "kernels/cpu/product/packed_tokens.h"
#include "kernels/cpu/product/packed_weights.h"

namespace taper {

/// A product that reads only the weights of nonzero activations. It keeps a second copy of the
/// matrix, with one row per input. The matrix must be of `ByteCodes` with one factor per output,
/// and must outlive it.
class SparseProduct {
public:
  SparseProduct(const PackedWeights& weights, const Job& job);

  /// Whether this would beat the dense product, which decodes a weight once for all tokens.
  static bool pays(const PackedTokens& tokens, std::size_t nonzeros);

  /// Adds the products over all inputs that `tokens` holds to a matrix of all tokens' outputs.
  void add(const PackedTokens& tokens, float* matrix, const Job& job);

  std::size_t weightBytes() const { return rows_.bytes(); }
  std::size_t scratchBytes() const;

private:
  void listRows(const PackedTokens& tokens, std::size_t token, std::vector<WeightRow>& list) const;

  const PackedWeights* weights_;
  std::size_t rowBytes_;  ///< Rows are padded to whole groups of outputs.
  Buffer<std::uint8_t> rows_;
  std::vector<std::vector<WeightRow>> lists_;  ///< For each token, the rows of its nonzero inputs.
};

}  // namespace taper
