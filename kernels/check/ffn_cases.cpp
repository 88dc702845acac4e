#include "kernels/check/ffn_cases.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/formats/catalog.h"
#include "kernels/formats/codec.h"

namespace taper {
namespace {

Layer<FloatMatrix> decodedLayer(const Layer<CodedMatrix>& layer) {
  const CodedMatrix& matrix = layer.weights;
  const std::span<const float> table = elementTable(*matrix.format);
  std::vector<float> values;
  values.reserve(matrix.codes.size());
  for (std::size_t output = 0; output < matrix.outputs; ++output) {
    for (std::size_t input = 0; input < matrix.inputs; ++input) {
      values.push_back(
          static_cast<float>(table[matrix.codes[values.size()]] * matrix.factorAt(output, input)));
    }
  }
  return {{matrix.outputs, matrix.inputs, std::move(values)}, layer.bias};
}

}  // namespace

std::vector<float> FfnCases::normal(std::size_t count, float sigma) {
  std::vector<float> values(count);
  for (float& value : values) {
    value = std::normal_distribution<float>(0, sigma)(random_);
  }
  return values;
}

Layer<CodedMatrix> FfnCases::layer(const char* format, std::size_t outputs, std::size_t inputs,
                                   std::size_t blockLength, bool biased) {
  CodedMatrix matrix{&formatNamed(format), outputs, inputs, {}, blockLength};
  const std::span<const std::uint8_t> codes = encodeTable(Codec(*matrix.format, {}));
  // INT8's weights are spread to reach both ends of its range.
  const float sigma = matrix.format->integer ? matrix.format->target / 2.5F : 3;
  for (const float value : normal(outputs * inputs, sigma)) {
    matrix.codes.push_back(codes[encodeIndex(bitsOf(value))]);
  }
  const ScaleKind kind = matrix.format->scaleKind;
  const float size =
      1 / sigma / std::sqrt(static_cast<float>(inputs)) / (kind == ScaleKind::Hif4 ? 2.0F : 1.0F);
  matrix.globalFactor = kind == ScaleKind::Nv ? size : 1;
  // Block formats' factors have the mantissa bits of E8M0, E4M3 and E6M2.
  const int bits = std::array{kFloatMantissaBits, 0, 3, 2}.at(static_cast<std::size_t>(kind));
  for (const float octaves : normal(matrix.blockCount() * outputs, 0.5F)) {
    const float factor = std::exp2(octaves) * size / matrix.globalFactor;
    matrix.factors.push_back(floatFromBits(bitsOf(factor) & ~(kFloatMantissaMask >> bits)));
  }
  if (kind == ScaleKind::Hif4) {
    std::vector<std::uint32_t> words(matrix.factors.size());
    std::ranges::generate(words, std::ref(random_));
    addDoublings(matrix.codes, inputs, words);
  }
  return {matrix, normal(biased ? outputs : 0)};
}

CodedBlock FfnCases::block(std::size_t width, std::size_t hidden, Activation activation,
                           bool gated) {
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

CodedBlock FfnCases::blockIn(const char* format, std::size_t width, std::size_t hidden) {
  using enum ActivationRule::Scope;
  const Format& own = formatNamed(format);
  const std::size_t length = own.isBlockFormat() ? own.blockSize : kWhole;
  const bool hasGlobalScale = !own.isBlockFormat() || own.scaleKind == ScaleKind::Nv;
  CodedBlock result;
  result.hidden = rule(format, Block, hasGlobalScale ? kTokenBlock : length);
  result.input = hasGlobalScale ? rule(format, Tensor) : result.hidden;
  result.layers.activation = Activation::Silu;
  result.layers.gate = layer(format, hidden, width, length, false);
  result.layers.up = layer(format, hidden, width, length, false);
  result.layers.down = layer(format, width, hidden, length, true);
  return result;
}

ActivationRule FfnCases::rule(const char* name, ActivationRule::Scope scope,
                              std::size_t blockLength) {
  const Format& format = formatNamed(name);
  return {.format = &format,
          .rounding = {format.defaultRounding},
          .scope = scope,
          .blockLength = blockLength,
          .target = format.target};
}

FfnLayers<FloatMatrix> FfnCases::decoded(const FfnLayers<CodedMatrix>& layers) {
  FfnLayers<FloatMatrix> result{.activation = layers.activation};
  if (layers.gate) {
    result.gate = decodedLayer(*layers.gate);
  }
  result.up = decodedLayer(layers.up);
  result.down = decodedLayer(layers.down);
  return result;
}

}  // namespace taper
