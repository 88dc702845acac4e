#pragma once

#include <optional>
#include <vector>

#include "kernels/cpu/product/product.h"
#include "kernels/network/array.h"

// A pretrained network's products. Its weights do not change, so they are packed once, and run on
// the kernels of the fused FFN.

namespace taper {

/// Plans the product of an input and some weights, unless packed weights cannot serve it.
std::optional<ProductPlan> packedPlanFor(const Operand& input, const Operand& weights);

/// Implements `Compute::pack`.
Operand packOperand(const Operand& weights, const Operand& input);

/// Implements `Compute::multiply` for weights from `packOperand`, and keeps its buffers.
class PackedProduct {
public:
  void multiply(const Operand& input, const Operand& weights, const Array& out, bool adds);

private:
  std::optional<PackedTokens> tokens_;
  std::vector<GroupSums> sums_;
};

}  // namespace taper
