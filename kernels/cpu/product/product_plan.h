#pragma once

#include <string>

#include "kernels/cpu/product/packed_tokens.h"

namespace taper {

/// What decides which loops can multiply an operand. `&` gives what holds for two of them.
struct OperandTraits {
  bool hasLevels = true;
  bool hasFourBits = true;
  bool fitsBf16 = true;
  std::size_t blockLength = kDepth;  ///< No factor changes within this many inputs.

  static OperandTraits of(const Format& format, std::size_t factorLength);
  static OperandTraits of(const ActivationRule& rule) {
    return of(*rule.format, rule.factorLength());
  }
  static OperandTraits of(const CodedMatrix& matrix) {
    return of(*matrix.format, matrix.blockLength);
  }

  OperandTraits operator&(const OperandTraits& other) const;
  /// Whether these loops give exact products of such operands.
  bool suit(const ProductKernels& loops) const;
};

/// Plans a product with the fastest loops of the selected code path that suit all its operands.
ProductPlan planProduct(const OperandTraits& operands);

/// Tells the user which instructions and tiling a product uses for this many tokens.
std::string describeProduct(const ProductKernels& loops, std::size_t tokens);

}  // namespace taper
