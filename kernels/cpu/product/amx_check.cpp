#include "kernels/cpu/product/amx_check.h"

#include "kernels/cpu/product/product.h"
#include "kernels/formats/catalog.h"
#include "kernels/formats/rounding.h"

namespace taper {

bool multipliesExactly(const ProductKernels& loops) {
  // These are two full tiles of tokens and part of a third, and two panels.
  const IndexRange tokens{0, 2 * kAmxRows + 5};
  const IndexRange outputs{0, 2 * kWidestPanel};
  const auto levelAt = [](std::size_t row, std::size_t input) {
    return static_cast<std::int8_t>(mixBits(row * kDepth + input));
  };

  CodedMatrix matrix{&formatNamed("int8"),
                     outputs.size(),
                     kDepth,
                     {},
                     kDepth,
                     std::vector<float>(outputs.size(), 1)};
  for (std::size_t index = 0; index < outputs.size() * kDepth; ++index) {
    matrix.codes.push_back(levelAt(tokens.end + index / kDepth, index % kDepth));
  }
  PackedTokens packed({&loops, kDepth});
  packed.moveTo(tokens, {0, kDepth});
  for (std::size_t token = 0; token < tokens.end; ++token) {
    TokenBlock block{.factors = {1}, .factorLength = kDepth, .unit = 1};
    for (std::size_t input = 0; input < kDepth; ++input) {
      block.elements[input] = levelAt(token, input);
    }
    packed.put(token, 0, block);
  }
  GroupSums sums;
  sums.start(tokens, outputs, {});
  sums.add(packed, PackedWeights(matrix, loops, {}));

  for (std::size_t token = 0; token < tokens.end; ++token) {
    for (std::size_t output = 0; output < outputs.end; ++output) {
      int expected = 0;
      for (std::size_t input = 0; input < kDepth; ++input) {
        expected += levelAt(token, input) * levelAt(tokens.end + output, input);
      }
      if (sums.row(token)[output] != static_cast<float>(expected)) {
        return false;
      }
    }
  }
  return true;
}

}  // namespace taper
