// One run rounds the operands of the product that makes this tensor.

#include <algorithm>

#include <fmt/core.h>

#include "datasets/tensor_data.h"
#include "engine/compare/causes/quantizer_fit.h"
#include "kernels/formats/catalog.h"

namespace taper {
namespace {

/// A few rows of a product's first operand, and a few outputs' weights, each `depth` long.
struct ProductCorner {
  std::size_t depth = 0;
  Doubles rows;
  Doubles weights;
};

struct OperandRounding {
  const char* format;
  Rounding mode;
};

std::optional<Cause> roundedOperands(const Evidence& evidence, const ProductCorner& corner,
                                     const OperandRounding& rounding, bool alsoRows) {
  const Format& format = formatNamed(rounding.format);
  const auto rounded = [&](Doubles values) {
    std::ranges::for_each(values,
                          [&](double& value) { value = roundedTo(format, value, rounding.mode); });
    return values;
  };
  const Doubles rows = alsoRows ? rounded(corner.rows) : corner.rows;
  const Doubles weights = rounded(corner.weights);
  std::array<FitSums, 2> sums;
  for (std::size_t row = 0; row < rows.size(); row += corner.depth) {
    for (std::size_t output = 0; output < weights.size(); output += corner.depth) {
      double change = 0;
      for (std::size_t k = 0; k < corner.depth; ++k) {
        change +=
            rows[row + k] * weights[output + k] - corner.rows[row + k] * corner.weights[output + k];
      }
      const std::size_t place =
          row / corner.depth * evidence.shape().back() + output / corner.depth;
      sums[0].add(evidence.reference[place], evidence.other[place],
                  evidence.reference[place] + change);
      sums[1].add(evidence.reference[place], evidence.other[place],
                  evidence.reference[place] - change);
    }
  }
  const bool inReference = sums[1].fit().share < sums[0].fit().share;
  return evidence.ifExplained(
      {format.name,
       fmt::format("{} rounds the {} of this matrix product to {}.", sideText(inReference),
                   alsoRows ? "operands" : "weights", format.label),
       format.name == "tf32" ? "In PyTorch, call torch.set_float32_matmul_precision(\"highest\"); "
                               "or if that is meant, say --precision tf32."
                             : narrowFix(format),
       sums[inReference ? 1 : 0].fit()});
}

std::optional<Cause> productCause(const Evidence& evidence, const Recorded& input,
                                  const Recorded& weight, bool outputsFirst) {
  constexpr std::size_t kRows = 4;
  constexpr std::size_t kOutputs = 32;
  const std::size_t width = evidence.shape().back();
  const std::size_t depth = input.tensor.shape.back();
  const std::size_t outputs = std::min(width, kOutputs);
  const std::size_t first = evidence.window.begin / width;
  const std::size_t rows = std::min(evidence.size() / width, kRows);
  if (weight.tensor.shape != (outputsFirst ? Shape{width, depth} : Shape{depth, width}) ||
      rows * outputs < 8) {
    return std::nullopt;
  }
  ProductCorner corner{depth, evidence.read(input, {first * depth, (first + rows) * depth})};
  const ValueSource stored = openTensor(weight.tensor, evidence.job).values();
  corner.weights = doublesOf(stored, {0, outputs * depth});
  for (std::size_t k = 0; k < depth && !outputsFirst; ++k) {
    const Doubles row = doublesOf(stored, {k * width, k * width + outputs});
    for (std::size_t output = 0; output < outputs; ++output) {
      corner.weights[output * depth + k] = row[output];
    }
  }
  using enum Rounding;
  for (const bool alsoRows : {true, false}) {
    for (const OperandRounding rounding : {OperandRounding{"tf32", Even},
                                           {"tf32", Away},
                                           {"tf32", Zero},
                                           {"bf16", Even},
                                           {"fp16", Even}}) {
      if (std::optional<Cause> cause = roundedOperands(evidence, corner, rounding, alsoRows)) {
        cause->input = &input;
        return cause;
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Cause> operandCause(const Evidence& evidence) {
  if (evidence.shape().empty()) {
    return std::nullopt;
  }
  const std::size_t width = evidence.shape().back();
  const auto hasSameRows = [&](const Tensor& tensor) {
    return !tensor.shape.empty() && tensor.count() > 0 &&
           tensor.count() / tensor.shape.back() == evidence.values.reference.count / width;
  };
  for (const Neighbour& input : neighboursOf(evidence.scene, 3, hasSameRows)) {
    const std::size_t depth = input.reference->tensor.shape.back();
    const auto isMatrix = [&](const Tensor& tensor) {
      return tensor.shape == Shape{width, depth} || tensor.shape == Shape{depth, width};
    };
    for (const Neighbour& weight : neighboursOf(evidence.scene, 6, isMatrix)) {
      for (const bool outputsFirst : {true, false}) {
        if (const auto cause =
                productCause(evidence, *input.reference, *weight.reference, outputsFirst)) {
          return cause;
        }
      }
    }
  }
  return std::nullopt;
}

}  // namespace taper
