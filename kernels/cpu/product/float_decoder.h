#pragma once

#include <algorithm>

#include "kernels/cpu/kernels.h"
#include "kernels/cpu/product/block_product.h"

namespace taper {

/// Reads runs of an operand's elements. It is also the RunDecoder of block-inl.h for FP32
/// multiply-adds.
class FloatDecoder {
public:
  explicit FloatDecoder(const OperandView& operand) : operand_(operand), loops_(&kernels()) {}
  explicit FloatDecoder(const BlockSide& side) : FloatDecoder(*side.operand) {}

  void operator()(std::size_t index, std::size_t count, float* out) const {
    if (!operand_.bytes.empty()) {
      loops_->decode8(operand_.table.data(), operand_.bytes.subspan(index, count), out);
    } else if (!operand_.wide.floats.empty()) {
      std::copy_n(&operand_.wide.floats[index], count, out);
    } else if (const auto halves = operand_.wide.halves.subspan(index, count);
               operand_.table.empty()) {
      std::ranges::transform(halves, out, [](std::uint16_t bits) { return floatFromBf16(bits); });
    } else {
      loops_->decode16(operand_.table.data(), halves, out);
    }
  }

private:
  OperandView operand_;
  const Kernels* loops_;
};

}  // namespace taper
