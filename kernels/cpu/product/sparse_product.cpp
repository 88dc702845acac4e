#include "kernels/cpu/product/sparse_product.h"

#include <algorithm>
#include <array>

#include "kernels/base/parallel.h"

namespace taper {

SparseProduct::SparseProduct(const PackedWeights& weights, const Job& job)
    : weights_(&weights),
      rowBytes_(weights.groupCount() * kGroup),
      rows_(rowBytes_ * weights.inputs()) {
  const std::size_t lanes = weights.lanes();
  const std::size_t width = 2 * lanes;
  const IndexRange all{0, weights.inputs()};
  parallelFor(all.pieceCount(kDepth), job, [&](std::size_t block, std::size_t) {
    const IndexRange inputs = all.piece(block, kDepth);
    std::uint8_t* rows = &rows_[inputs.begin * rowBytes_];
    std::fill_n(rows, inputs.size() * rowBytes_, 0);
    for (std::size_t output = 0; output < weights.outputs(); ++output) {
      const GroupProduct group = weights.blockAt(output - output % kGroup, inputs.begin);
      const std::uint8_t* source = group.weights + output % kGroup / width * group.panelBytes +
                                   placeInPanel(output % width, lanes);
      std::uint8_t* target = rows + placeInRow(output, lanes);
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        target[i * rowBytes_] = source[i / 2 * 2 * width + i % 2];
      }
    }
  });
}

bool SparseProduct::pays(const PackedTokens& tokens, std::size_t nonzeros) {
  // `dense` is a dense row's time, with a sparse row as 1. BF16 speeds up only the dense product.
  const auto count = static_cast<double>(tokens.tokens().size());
  const double dense =
      tokens.loops().operands == OperandType::Bf16 ? 0.3 + 0.05 * count : 0.65 + 0.15 * count;
  return static_cast<double>(nonzeros) < dense * static_cast<double>(tokens.inputs().size());
}

void SparseProduct::listRows(const PackedTokens& tokens, std::size_t token,
                             std::vector<WeightRow>& list) const {
  list.clear();
  tokens.inputs().forEachPiece(kDepth, [&](IndexRange block) {
    const std::array<float, kDepth> values = tokens.valuesAt(token, block.begin);
    for (std::size_t i = 0; i < block.size(); ++i) {
      if (values[i] != 0) {
        list.push_back({&rows_[(block.begin + i) * rowBytes_], values[i]});
      }
    }
  });
}

void SparseProduct::add(const PackedTokens& tokens, float* matrix, const Job& job) {
  const IndexRange batch = tokens.tokens();
  lists_.resize(batch.size());
  parallelFor(batch.size(), job, [&](std::size_t index, std::size_t) {
    listRows(tokens, batch.begin + index, lists_[index]);
  });

  // Long runs of each row read fastest, as long as their sums stay in the first-level cache.
  constexpr std::size_t kLongestRun = 16 * kGroup;
  const std::size_t width = weights_->outputs();
  const IndexRange padded{0, weights_->groupCount() * kGroup};
  const std::size_t run =
      std::min(kLongestRun, roundUp(divideRoundingUp(padded.size(), threadCount()), kGroup));
  // With one block to a row, the groups' factors follow each other.
  const float* factors = weights_->blockAt(0, 0).factors;
  const WeightCode& code = weights_->code();
  parallelFor(padded.pieceCount(run) * batch.size(), job, [&](std::size_t item, std::size_t) {
    const IndexRange outputs = padded.piece(item / batch.size(), run);
    const std::vector<WeightRow>& list = lists_[item % batch.size()];
    float* totals = matrix + (batch.begin + item % batch.size()) * width;
    // Summing a block of rows at a time keeps the rounding error as low as the dense product's.
    IndexRange{0, std::max<std::size_t>(list.size(), 1)}.forEachPiece(kDepth, [&](IndexRange rows) {
      alignas(64) std::array<float, kLongestRun> sums{};
      tokens.loops().addRows(
          *code.byteCode,
          std::span(list).first(std::min(rows.end, list.size())).subspan(rows.begin), outputs,
          sums.data());
      for (std::size_t output = outputs.begin; output < std::min(outputs.end, width); ++output) {
        totals[output] += sums[output - outputs.begin] * factors[output] * code.commonFactor;
      }
    });
  });
}

std::size_t SparseProduct::scratchBytes() const {
  std::size_t bytes = 0;
  for (const std::vector<WeightRow>& list : lists_) {
    bytes += list.size() * sizeof(WeightRow);
  }
  return bytes;
}

}  // namespace taper
