#pragma once

// What products and blocks must give, worked out in float64 from the same quantized operands. Each
// element comes with the error that FP32 sums in any order may add to it.

#include <span>
#include <string>
#include <vector>

#include "kernels/ffn/ffn.h"

namespace taper {

struct Expected {
  double value = 0;
  double tolerance = 0;
  bool mayOverflow = false;  ///< An FP32 sum on the way to it may be infinite.

  /// NaN or Inf admits only NaN or Inf, and a finite value admits those only if it may overflow.
  bool admits(float found) const;
};

/// One token's outputs. `input` has every token, since they may share a scale. For `truncatedTerms`
/// see FfnRun.
std::vector<Expected> expectedProduct(const Layer<CodedMatrix>& layer, const ActivationRule& rule,
                                      std::span<const float> input, std::size_t token,
                                      std::size_t truncatedTerms = 0);

/// A hidden value within accumulation error of a rounding boundary may go either way, and widens
/// the tolerance by just that step.
std::vector<Expected> expectedFfn(const CodedBlock& block, const FfnMethod& method,
                                  std::span<const float> input, std::size_t token,
                                  std::size_t truncatedTerms = 0);

/// Describes the first element that is not admitted. Empty if all are.
std::string firstMismatch(std::span<const Expected> expected, std::span<const float> found);

/// The same for every token of a block's output.
std::string firstMismatch(const CodedBlock& block, const FfnMethod& method,
                          std::span<const float> input, std::span<const float> output,
                          std::size_t truncatedTerms = 0);

}  // namespace taper
