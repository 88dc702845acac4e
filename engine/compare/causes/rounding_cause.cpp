// One run rounds to a narrower type: its result, or the operands of the product that makes it.

#include <algorithm>

#include <fmt/core.h>

#include "datasets/tensor_data.h"
#include "engine/compare/causes/quantizer_fit.h"
#include "engine/text.h"
#include "kernels/formats/catalog.h"

namespace taper {
namespace {

double roundedTo(const Format& format, double value, Rounding mode = Rounding::Even) {
  return roundValue(format, {mode, Overflow::Ieee}, value).value;
}

bool holdsAll(const Format& format, const Doubles& values) {
  return std::ranges::all_of(
      values, [&](double value) { return isSameValue(roundedTo(format, value), value); });
}

std::string narrowFix(const Format& format) {
  return fmt::format(
      "Keep this operation in the wider type; or if that is meant, say --precision {}.",
      format.name);
}

/// Earlier noise takes a few values across a boundary, so what counts is how far each wide value is
/// from those that round to its narrow one.
Fit roundingFit(const Evidence& evidence, const Format& format, bool inReference, bool truncates) {
  return evidence.fit([&](std::size_t place) {
    const double narrow = (inReference ? evidence.reference : evidence.other)[place];
    const double wide = (inReference ? evidence.other : evidence.reference)[place];
    if (isSameValue(narrow, roundedTo(format, wide)) ||
        narrow == roundValue(format, {}, wide).value) {
      return evidence.other[place];
    }
    if (!isFinite(narrow) || !isFinite(wide)) {
      return evidence.reference[place];
    }
    const double step = narrow == 0 ? format.smallest() : format.stepAt(std::ilogb(narrow));
    const double centre = narrow + (truncates ? std::copysign(step / 2, wide) : 0);
    return evidence.other[place] + std::max(std::fabs(wide - centre) - step / 2, 0.0);
  });
}

/// The formats that hold all of one side's values and not the other's, the narrowest first.
std::vector<const Format*> formatsOnlyOf(const Evidence& evidence, bool inReference) {
  // Round numbers are in every format, so that a few of them show nothing.
  constexpr std::size_t kFewestRounded = 4;
  const Doubles& narrow = inReference ? evidence.reference : evidence.other;
  const Doubles& wide = inReference ? evidence.other : evidence.reference;
  std::vector<const Format*> formats;
  const Format* stored =
      (inReference ? evidence.pair().reference : evidence.pair().other)->tensor.type.format;
  for (const char* name : {"e5m2", "e4m3", "hif8", "bf16", "fp16", "tf32", "fp32"}) {
    const Format& format = formatNamed(name);
    if ((narrow.size() >= kFewestRounded || &format == stored) && holdsAll(format, narrow) &&
        !holdsAll(format, wide)) {
      formats.insert(&format == stored ? formats.begin() : formats.end(), &format);
    }
  }
  return formats;
}

std::optional<Cause> roundingIn(const Evidence& evidence, bool inReference) {
  const Doubles& narrow = inReference ? evidence.reference : evidence.other;
  if (finiteAmax(narrow) == 0) {
    return std::nullopt;
  }
  for (const bool truncates : {false, true}) {
    for (const Format* format : formatsOnlyOf(evidence, inReference)) {
      if (const std::optional<Cause> cause = evidence.ifExplained(
              {format->name,
               fmt::format("{} is {} {} {}.", sideText(inReference), sideText(!inReference),
                           truncates ? "cut toward zero to" : "rounded to", format->label),
               narrowFix(*format), roundingFit(evidence, *format, inReference, truncates)})) {
        return cause;
      }
    }
  }
  if (evidence.size() < 64 || !hasFewValues(narrow)) {
    return std::nullopt;
  }
  const Doubles& wide = inReference ? evidence.other : evidence.reference;
  const std::optional<FittedQuantizer> quantizer = fitQuantizer(wide, narrow, nullptr);
  if (!quantizer || quantizer->scale == 1) {
    return std::nullopt;
  }
  const Fit fit = evidence.fit([&](std::size_t place) {
    return evidence.other[place] + ((*quantizer)(wide[place]) - narrow[place]);
  });
  return evidence.ifExplained(
      {quantizer->format->name,
       fmt::format("{} is {} quantized to {}, at a scale of {:.6g}{}.", sideText(inReference),
                   sideText(!inReference), quantizer->format->label, quantizer->scale,
                   quantizer->unscales ? "" : " that is left in"),
       narrowFix(*quantizer->format), fit});
}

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

std::optional<Cause> roundingCause(const Evidence& evidence) {
  const std::optional<Cause> inOther = roundingIn(evidence, false);
  return inOther ? inOther : roundingIn(evidence, true);
}

std::optional<Cause> narrowArithmeticCause(const Evidence& evidence) {
  const double error = evidence.pair().measures.sums.relativeError();
  for (const bool inReference : {false, true}) {
    for (const Format* format : formatsOnlyOf(evidence, inReference)) {
      const double epsilon = Precision::of(*format).epsilon;
      if (format->bits == 16 && error <= 2 * epsilon && error >= epsilon / 16) {
        return Cause{format->name,
                     fmt::format("{} computes in {}: it holds only such values, and its relative "
                                 "error of {} is of that size.",
                                 sideText(inReference), format->label, numberText(error)),
                     narrowFix(*format), roundingFit(evidence, *format, inReference, false)};
      }
    }
  }
  return std::nullopt;
}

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
