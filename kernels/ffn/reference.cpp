#include "kernels/ffn/reference.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <sstream>

#include "kernels/base/float_bits.h"
#include "kernels/formats/codec.h"
#include "kernels/scaling/element_scale.h"
#include "kernels/statistics/value_range.h"

namespace taper {
namespace {

/// A sum may err by this share of Σ|term|: 16 roundings, as errors of blocked sums mostly cancel.
constexpr double kSumError = 0x1p-20;
/// Each term of a truncating sum adds this much to kSumError. These errors all lean one way: on an
/// H100, 11008 positive terms came to 2^-28.9 each, and older tensor cores keep a bit less.
constexpr double kTruncationError = 0x1p-27;
/// An activation may err by this share of its argument. No activation's slope exceeds kSteepest.
constexpr double kFunctionError = 0x1p-21;
constexpr double kSteepest = 1.13;
/// BF16 dot products flush anything smaller than this to zero.
constexpr double kTiniest = std::numeric_limits<float>::min();

using ExpectedRow = std::vector<Expected>;

/// Returns the greatest finite magnitude, after adding `side` times its tolerance to each.
float amaxOf(std::span<const Expected> values, double side) {
  double amax = 0;
  for (const Expected& entry : values) {
    if (std::isfinite(entry.value)) {
      amax = std::max(amax, std::fabs(entry.value) + side * entry.tolerance);
    }
  }
  return narrowToFloat(amax);
}

/// Returns the scales that the value at `index` of a row may get, when the amax of each group that
/// it belongs to may lie anywhere within its tolerance. `amax` is used only if the scope is wider
/// than a block.
std::vector<ElementScale> possibleScales(const ActivationRule& rule, std::span<const Expected> row,
                                         std::size_t index, float amax) {
  const auto amaxAround = [row](std::size_t member, std::size_t length, double side) {
    const std::size_t begin = std::min(member - member % length, row.size());
    return amaxOf(row.subspan(begin, std::min(length, row.size() - begin)), side);
  };
  const ScaleKind kind = rule.format->scaleKind;
  const bool own = rule.scope == ActivationRule::Scope::Block;
  std::vector<ElementScale> scales;
  for (const double side : {-1, 1}) {
    const float scale = rule.scaleOf(own ? amaxAround(index, rule.blockLength, side) : amax);
    if (kind == ScaleKind::Nv) {
      for (const double innerSide : {-1, 1}) {
        const float inner = amaxAround(index, rule.factorLength(), innerSide);
        scales.push_back(ElementScale::of(kind, nvWord(inner, scale), scale, index));
      }
    } else if (kind == ScaleKind::Hif4) {
      std::array<float, kHif4Groups> maxima{};
      const std::size_t first = index - index % rule.blockLength;
      for (std::size_t group = 0; group < maxima.size(); ++group) {
        maxima[group] = amaxAround(first + group * kHif4Group, kHif4Group, side);
      }
      scales.push_back(ElementScale::of(kind, hif4Word(maxima), 1, index));
    } else {
      scales.push_back({.factor = scale});
    }
  }
  return scales;
}

/// Bounds the dequantized values that `entry` may give under any of `scales`.
Expected roundedAt(const ActivationRule& rule, const Expected& entry, std::size_t index,
                   std::span<const ElementScale> scales) {
  const Rounding mode = rule.rounding.mode;
  // Hybrid rounding depends on the lowest bits, which accumulation error makes unpredictable.
  const bool isErratic =
      entry.tolerance > 0 && (mode == Rounding::Hybrid || mode == Rounding::HybridAmct);
  ValueRange range;
  double step = 0;
  for (const ElementScale& scale : scales) {
    const double factor = scale.second / (scale.kind == ScaleKind::Hif4 ? 1.0 : scale.factor);
    for (const double side : {-1, 1}) {
      const double leeway = std::isfinite(entry.value) ? side * entry.tolerance : 0;
      const float unscaled = narrowToFloat(entry.value + leeway);
      const float scaled = keepFinite(unscaled, scale.scale(unscaled));
      const double result =
          roundValue(*rule.format, rule.rounding, scaled, {unscaled, index}).value * factor;
      if (!std::isfinite(result)) {
        return {result};
      }
      range.include(result);
      if (isErratic && std::isnormal(scaled)) {
        step = std::max(step, rule.format->stepAt(std::ilogb(scaled)) * factor);
      }
    }
  }
  return {(range.min + range.max) / 2, (range.max - range.min) / 2 + step};
}

/// Quantizes one token's row. `amax` is used only if the scope is wider than a block.
ExpectedRow quantized(const ActivationRule& rule, const ExpectedRow& row, std::size_t token,
                      float amax) {
  const bool isHif4 = rule.format->scaleKind == ScaleKind::Hif4;
  ExpectedRow rounded(row.size());
  IndexRange{0, row.size()}.forEachPiece(
      isHif4 ? kHif4Group : rule.factorLength(), [&](IndexRange run) {
        const std::vector<ElementScale> scales = possibleScales(rule, row, run.begin, amax);
        for (std::size_t i = run.begin; i < run.end; ++i) {
          rounded[i] = roundedAt(rule, row[i], token * row.size() + i, scales);
        }
      });
  return rounded;
}

ExpectedRow quantizedInput(const ActivationRule& rule, std::span<const float> input,
                           std::size_t width, std::size_t token) {
  const std::span<const float> own = input.subspan(token * width, width);
  float amax = 0;
  for (const float value : rule.scope == ActivationRule::Scope::Tensor ? input : own) {
    amax = std::isfinite(value) ? std::max(amax, std::fabs(value)) : amax;
  }
  ExpectedRow row(width);
  std::ranges::transform(own, row.begin(), [](float value) { return Expected{value}; });
  return quantized(rule, row, token, amax);
}

ExpectedRow product(const Layer<CodedMatrix>& layer, const ExpectedRow& inputs,
                    std::size_t truncatedTerms) {
  const CodedMatrix& matrix = layer.weights;
  const double sumError =
      kSumError + kTruncationError * static_cast<double>(std::min(truncatedTerms, matrix.inputs));
  std::vector<double> table;
  for (const float value : elementTable(*matrix.format)) {
    table.push_back(std::isfinite(value) ? value : kNan);
  }
  // Sums are taken before the weights' factor, so they may overflow where the result would not. A
  // kernel may sum levels, in place of elements.
  const double growth = hasLevels(*matrix.format) ? 1 / matrix.format->smallest() : 1;
  ExpectedRow operands = inputs;
  for (Expected& operand : operands) {
    operand.tolerance += sumError * std::fabs(operand.value) + kTiniest;
  }

  ExpectedRow outputs(matrix.outputs);
  for (std::size_t output = 0; output < matrix.outputs; ++output) {
    const double bias = layer.bias.empty() ? 0 : layer.bias[output];
    Expected& total = outputs[output] = {bias, kSumError * std::fabs(bias) + kTiniest};
    const std::uint8_t* codes = &matrix.codes[output * matrix.inputs];
    for (std::size_t block = 0; block < matrix.blockCount(); ++block) {
      const IndexRange range = IndexRange{0, matrix.inputs}.piece(block, matrix.blockLength);
      Expected sum{0, kTiniest * static_cast<double>(range.size())};
      for (std::size_t i = range.begin; i < range.end; ++i) {
        sum.value += table[codes[i]] * operands[i].value;
        sum.tolerance += std::fabs(table[codes[i]]) * operands[i].tolerance;
      }
      const double factor = matrix.factorAt(output, range.begin);
      total.value += sum.value * factor;
      total.tolerance += sum.tolerance * factor;
      total.mayOverflow |= std::max(growth, factor) * sum.tolerance > sumError * kFloatMax;
    }
  }
  return outputs;
}

Expected activated(Activation activation, const Expected& x) {
  if (activation == Activation::Relu) {
    return {activate(activation, x.value), x.value + x.tolerance < 0 ? 0 : x.tolerance};
  }
  return {activate(activation, x.value),
          kSteepest * x.tolerance + kFunctionError * std::fabs(x.value)};
}

Expected times(const Expected& a, const Expected& b) {
  return {a.value * b.value, (std::fabs(a.value) + a.tolerance) * b.tolerance +
                                 std::fabs(b.value) * a.tolerance + kTiniest};
}

bool mayOverflow(const Expected& entry) {
  return std::isfinite(entry.value) &&
         (entry.mayOverflow || std::fabs(entry.value) + entry.tolerance > kFloatMax);
}

Expected afterSkipping(const Expected& hidden, double limit) {
  const double magnitude = std::fabs(hidden.value);
  if (magnitude + hidden.tolerance <= limit) {
    return {};
  }
  const bool either = magnitude - hidden.tolerance <= limit;
  return either ? Expected{0, magnitude + hidden.tolerance} : hidden;
}

}  // namespace

bool Expected::admits(float found) const {
  if (!std::isfinite(value)) {
    return !std::isfinite(found);
  }
  return std::isfinite(found) ? std::fabs(found - value) <= tolerance : mayOverflow;
}

std::vector<Expected> expectedProduct(const Layer<CodedMatrix>& layer, const ActivationRule& rule,
                                      std::span<const float> input, std::size_t token,
                                      std::size_t truncatedTerms) {
  return product(layer, quantizedInput(rule, input, layer.weights.inputs, token), truncatedTerms);
}

std::vector<Expected> expectedFfn(const CodedBlock& block, const FfnMethod& method,
                                  std::span<const float> input, std::size_t token,
                                  std::size_t truncatedTerms) {
  const FfnLayers<CodedMatrix>& layers = block.layers;
  const ExpectedRow x = quantizedInput(block.input, input, layers.up.weights.inputs, token);
  ExpectedRow hidden = product(layers.up, x, truncatedTerms);
  const ExpectedRow gate = layers.gate ? product(*layers.gate, x, truncatedTerms) : ExpectedRow();
  bool overflows =
      std::ranges::any_of(hidden, mayOverflow) || std::ranges::any_of(gate, mayOverflow);
  for (std::size_t i = 0; i < hidden.size(); ++i) {
    hidden[i] = layers.gate ? times(activated(layers.activation, gate[i]), hidden[i])
                            : activated(layers.activation, hidden[i]);
    overflows |= mayOverflow(hidden[i]);
    if (method.skipUpTo) {
      hidden[i] = afterSkipping(hidden[i], *method.skipUpTo);
    }
  }
  if (overflows) {
    ExpectedRow outputs(layers.down.weights.outputs, {0, kInfinity, true});
    return outputs;
  }
  return product(layers.down, quantized(block.hidden, hidden, token, 0), truncatedTerms);
}

std::string firstMismatch(std::span<const Expected> expected, std::span<const float> found) {
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (!expected[i].admits(found[i])) {
      std::ostringstream text;
      text.precision(8);
      text << "element " << i << " is " << found[i] << ", where float64 gives " << expected[i].value
           << " ± " << expected[i].tolerance;
      return text.str();
    }
  }
  return {};
}

std::string firstMismatch(const CodedBlock& block, const FfnMethod& method,
                          std::span<const float> input, std::span<const float> output,
                          std::size_t truncatedTerms) {
  const std::size_t width = block.layers.down.weights.outputs;
  for (std::size_t token = 0; token < output.size() / width; ++token) {
    const std::string mismatch =
        firstMismatch(expectedFfn(block, method, input, token, truncatedTerms),
                      output.subspan(token * width, width));
    if (!mismatch.empty()) {
      return "token " + std::to_string(token) + ", " + mismatch;
    }
  }
  return {};
}

}  // namespace taper
