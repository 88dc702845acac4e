#pragma once

#include <cmath>
#include <random>

#include "kernels/ffn/ffn.h"
#include "kernels/formats/catalog.h"
#include "kernels/formats/codec.h"

namespace taper {

/// Seeded operands for products and blocks.
class FfnCases {
public:
  std::vector<float> normal(std::size_t count, float sigma = 1) {
    std::vector<float> values(count);
    for (float& value : values) {
      value = std::normal_distribution<float>(0, sigma)(random_);
    }
    return values;
  }

  /// Normal weights with a scale of their own in each block, so that a wrong factor shows.
  Layer<CodedMatrix> layer(const char* format, std::size_t outputs, std::size_t inputs,
                           std::size_t blockLength, bool biased) {
    CodedMatrix matrix{&formatNamed(format), outputs, inputs, {}, blockLength};
    const std::span<const std::uint8_t> codes = encodeTable(Codec(*matrix.format, {}));
    for (const float value : normal(outputs * inputs, 3)) {
      matrix.codes.push_back(codes[encodeIndex(std::bit_cast<std::uint32_t>(value))]);
    }
    for (const float octaves : normal(matrix.blockCount() * outputs, 0.5F)) {
      matrix.factors.push_back(std::exp2(octaves) / 3 / std::sqrt(static_cast<float>(inputs)));
    }
    return {matrix, normal(biased ? outputs : 0)};
  }

  CodedBlock block(std::size_t width, std::size_t hidden, Activation activation, bool gated) {
    CodedBlock result{.input = rule("hif8", ActivationRule::Scope::Tensor),
                      .hidden = rule("hif8", ActivationRule::Scope::Block)};
    result.layers.activation = activation;
    result.layers.up = layer("hif8", hidden, width, kWhole, !gated);
    result.layers.down = layer("hif8", width, hidden, kWhole, !gated);
    if (gated) {
      result.layers.gate = layer("hif8", hidden, width, kWhole, activation != Activation::Silu);
    }
    return result;
  }

  static ActivationRule rule(const char* name, ActivationRule::Scope scope,
                             std::size_t blockLength = kTokenBlock) {
    const Format& format = formatNamed(name);
    return {.format = &format,
            .rounding = {format.defaultRounding},
            .scope = scope,
            .blockLength = blockLength,
            .target = format.target};
  }

  /// A block length that covers any row here.
  static constexpr std::size_t kWhole = std::size_t{1} << 20;

private:
  std::mt19937 random_{1};
};

}  // namespace taper
