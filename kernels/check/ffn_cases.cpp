#include "kernels/check/ffn_cases.h"

#include <cmath>

#include "kernels/formats/catalog.h"
#include "kernels/formats/codec.h"

namespace taper {
namespace {

Layer<FloatMatrix> decodedLayer(const Layer<CodedMatrix>& layer) {
  const CodedMatrix& matrix = layer.weights;
  const std::span<const float> table = decodeTable(*matrix.format);
  std::vector<float> values;
  values.reserve(matrix.codes.size());
  for (std::size_t output = 0; output < matrix.outputs; ++output) {
    for (std::size_t input = 0; input < matrix.inputs; ++input) {
      values.push_back(table[matrix.codes[values.size()]] *
                       matrix.factors[input / matrix.blockLength * matrix.outputs + output]);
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
  for (const float value : normal(outputs * inputs, 3)) {
    matrix.codes.push_back(codes[encodeIndex(bitsOf(value))]);
  }
  for (const float octaves : normal(matrix.blockCount() * outputs, 0.5F)) {
    matrix.factors.push_back(std::exp2(octaves) / 3 / std::sqrt(static_cast<float>(inputs)));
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
