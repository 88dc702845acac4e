#pragma once

#include <random>
#include <vector>

#include "kernels/ffn/ffn.h"

namespace taper {

/// Generates seeded operands for products and feed-forward blocks.
class FfnCases {
public:
  /// This block length covers a whole row of any matrix in the checks.
  static constexpr std::size_t kWhole = std::size_t{1} << 20;

  std::vector<float> normal(std::size_t count, float sigma = 1);

  /// Makes normally distributed weights with a different scale per block, so a wrong factor shows.
  Layer<CodedMatrix> layer(const char* format, std::size_t outputs, std::size_t inputs,
                           std::size_t blockLength, bool biased);

  /// Makes a block whose operands are all in `format`, under the scaling that it has by default.
  CodedBlock blockIn(const char* format, std::size_t width, std::size_t hidden);

  /// Makes a HiF8 block, with one scale for the input and one for each 128 hidden values.
  CodedBlock block(std::size_t width, std::size_t hidden, Activation activation, bool gated);

  static ActivationRule rule(const char* name, ActivationRule::Scope scope,
                             std::size_t blockLength = kTokenBlock);

  /// Returns the float32 weights that the codes stand for.
  static FfnLayers<FloatMatrix> decoded(const FfnLayers<CodedMatrix>& layers);

private:
  std::mt19937 random_{1};
};

}  // namespace taper
