#pragma once

#include <random>
#include <vector>

#include "kernels/ffn/ffn.h"

namespace taper {

/// Seeded operands for products and blocks.
class FfnCases {
public:
  /// A block length that covers any row here.
  static constexpr std::size_t kWhole = std::size_t{1} << 20;

  std::vector<float> normal(std::size_t count, float sigma = 1);

  /// Normal weights with a scale of their own in each block, so that a wrong factor shows.
  Layer<CodedMatrix> layer(const char* format, std::size_t outputs, std::size_t inputs,
                           std::size_t blockLength, bool biased);

  /// In HiF8, with one scale for the input and one for each 128 hidden values.
  CodedBlock block(std::size_t width, std::size_t hidden, Activation activation, bool gated);

  static ActivationRule rule(const char* name, ActivationRule::Scope scope,
                             std::size_t blockLength = kTokenBlock);

  /// The weights that the codes stand for.
  static FfnLayers<FloatMatrix> decoded(const FfnLayers<CodedMatrix>& layers);

private:
  std::mt19937 random_{1};
};

}  // namespace taper
