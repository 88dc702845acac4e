// The further loops that floating-point operands have, and the table of them all. The including
// file has panel-inl.h, and defines kFloatType, which is Fp32 or Bf16, and what block-inl.h needs.

using Operand = std::conditional_t<kFloatType == OperandType::Fp32, float, std::uint16_t>;

#include "kernels/cpu/product/block-inl.h"

inline void addRows(const ByteCode& code, std::span<const WeightRow> rows, IndexRange outputs,
                    float* sums) {
  constexpr std::size_t kRowsAtOnce = 4;
  const ByteCodeDecoder<true> decode(code);
  for (std::size_t first = 0; first < rows.size(); first += kRowsAtOnce) {
    const std::size_t end = std::min(first + kRowsAtOnce, rows.size());
    float* next = sums;
    for (std::size_t output = outputs.begin; output < outputs.end; output += kVectorBytes) {
      std::array totals{load(next), load(next + kLanes), load(next + 2 * kLanes),
                        load(next + 3 * kLanes)};
      for (std::size_t row = first; row < end; ++row) {
        __builtin_prefetch(rows[std::min(row + kRowsAtOnce, rows.size() - 1)].weights + output);
        const Pair pairs = decode(rows[row].weights + output);
        const Floats factor = broadcast(&rows[row].factor);
#pragma GCC unroll 4
        for (std::size_t part = 0; part < totals.size(); ++part) {
          const auto weights = bitCast<Floats>(halfOfPairs(pairs[part % 2], part / 2));
          totals[part] = multiplyAdd(weights, factor, totals[part]);
        }
      }
#pragma GCC unroll 4
      for (const Floats& total : totals) {
        store(total, next);
        next += kLanes;
      }
    }
  }
}

constexpr ProductKernels kFloatProduct{
    .instructions = kFloatType == OperandType::Bf16 ? "BF16 dot products" : "FP32 multiply-adds",
    .operands = kFloatType,
    .products = kFloatType == OperandType::Bf16 ? Products::Bf16 : Products::Fp32,
    .lanes = kLanes,
    .tileTokens = kTileTokens,
    .multiplyGroup = multiplyGroup<kFloatType>,
    .spin = spin<kFloatType>,
    .addRows = addRows,
    .multiplyBlock = multiplyBlock};
