#include "kernels/cpu/product/product_plan.h"

#include <algorithm>

#include "kernels/cpu/kernels.h"

namespace taper {

OperandTraits OperandTraits::of(const Format& format, std::size_t factorLength) {
  // This leaves out E3M0, whose levels reach 64 and would overflow a sum of 16 bits.
  const bool isSmall = format.bits <= 4 && format.largest < 16 * format.smallest();
  return {taper::hasLevels(format), isSmall, taper::fitsBf16(format),
          std::min(factorLength, kDepth)};
}

OperandTraits OperandTraits::operator&(const OperandTraits& other) const {
  return {hasLevels && other.hasLevels, hasFourBits && other.hasFourBits,
          fitsBf16 && other.fitsBf16, std::min(blockLength, other.blockLength)};
}

bool OperandTraits::suit(const ProductKernels& loops) const {
  const bool fits =
      isInteger(loops.operands) ? hasLevels : fitsBf16 || loops.operands == OperandType::Fp32;
  return fits && (hasFourBits || loops.operands != OperandType::Int4) &&
         blockLength >= loops.shortestBlock;
}

ProductPlan planProduct(const OperandTraits& operands) {
  const auto suits = [&operands](const ProductKernels* loops) { return operands.suit(*loops); };
  return {*std::ranges::find_if(kernels().products, suits), operands.blockLength};
}

std::string describeProduct(const ProductKernels& loops, std::size_t tokens) {
  const std::string name(loops.instructions);
  if (loops.products == Products::Amx && tokens <= kMostVectorTokens) {
    return std::string(isInteger(loops.operands) ? "INT8" : "BF16") +
           " dot products, with too few tokens for AMX";
  }
  return name + ", tiles to " + std::to_string(loops.tileTokens) + "×" +
         std::to_string(2 * loops.lanes);
}

}  // namespace taper
