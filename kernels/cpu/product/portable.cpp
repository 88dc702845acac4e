// The product in plain code, which any processor can run.

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include <hwy/base.h>

#include "kernels/cpu/product/float_decoder.h"
#include "kernels/cpu/product/instruction_sets.h"

namespace taper {
namespace portable {

constexpr std::size_t kLanes = 4;
constexpr std::size_t kTileTokens = 4;
constexpr std::size_t kRegisterTokens = 4;
constexpr std::size_t kBlockRows = 4;
constexpr OperandType kFloatType = OperandType::Fp32;

using RunDecoder = FloatDecoder;

#include "kernels/cpu/product/vectors-inl.h"
// This include must follow the one above.
#include "kernels/cpu/product/portable-inl.h"

HWY_INLINE Floats accumulate(As<OperandType::Fp32> /*type*/, Words weights, Words operands,
                             Floats sums) {
  return multiplyAdd(bitCast<Floats>(weights), bitCast<Floats>(operands), sums);
}

#include "kernels/cpu/product/panel-inl.h"
// This include must follow the one above.
#include "kernels/cpu/product/float_loops-inl.h"

}  // namespace portable

const ProductKernels& portableProduct() {
  return portable::kFloatProduct;
}

}  // namespace taper
