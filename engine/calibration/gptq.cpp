// This differs from the paper in three ways, each of which lowers the error. Damping is a share of
// each input's own energy or the median, since a few huge inputs would otherwise drown the others.
// Columns go in the order of the harm that rounding them to nearest would do. And the scale of a
// block or of a row is chosen from several, by the error that it leaves.

#include "engine/calibration/gptq.h"

#include <numeric>

#include "engine/recipe/steps/step_kinds.h"
#include "kernels/base/transpose.h"
#include "kernels/cpu/error_feedback.h"

namespace taper {
namespace {

constexpr std::size_t kRunLength = 16;
/// XᵀX counts as singular unless its inputs span one direction for every so many of them.
constexpr std::size_t kInputsPerDirection = 32;

/// The fewer rows there are for each input, the less XᵀX says about other data.
float usualDamping(std::size_t inputs, std::size_t rows) {
  return 0.02F + 0.2F * static_cast<float>(inputs) / static_cast<float>(rows);
}

std::vector<float> gramAfter(RecipeSteps steps, std::vector<float> gram, std::size_t columns) {
  std::erase_if(steps, [](const RecipeStep& step) { return step.kind().undo == nullptr; });
  for (int side = 0; side < 2 && !steps.empty(); ++side) {
    gram = transposedValues(
        afterSteps(steps, "", Role::Activation, std::move(gram), columns).values, columns);
  }
  return gram;
}

ScaleSearch scaleSearchFor(const Quantization& quantization, float global) {
  if (quantization.scaling.kind != Scaling::Kind::Block &&
      quantization.scaling.kind != Scaling::Kind::Channel) {
    return {};
  }
  const Format& format = *quantization.format;
  const auto ofAmax = [](auto wordOf) {
    return [wordOf](std::span<const float> magnitudes, float stretch) {
      return wordOf(stretch * std::ranges::max(magnitudes));
    };
  };
  switch (format.scaleKind) {
    case ScaleKind::Mx:
      return {{1, 2}, ofAmax([largest = static_cast<float>(format.largest)](float amax) {
                return mxWord(largest, amax, MxRule::Floor);
              })};
    case ScaleKind::Nv:
      // With the last two, the greatest value becomes 4 and not 6.
      return {{1, 0.92F, 1.09F, 1.2F, 1.38F, 1.5F},
              ofAmax([global](float amax) { return std::max(nvWord(amax, global), 1U); })};
    case ScaleKind::Hif4:
      return {{1, 0.85F, 1.15F}, [](std::span<const float> magnitudes, float stretch) {
                std::array<float, kHif4Groups> maxima{};
                for (std::size_t group = 0; group < maxima.size(); ++group) {
                  maxima.at(group) = stretch * std::ranges::max(magnitudes.subspan(
                                                   group * kHif4Group, kHif4Group));
                }
                return hif4Word(maxima);
              }};
    case ScaleKind::Float:
      break;
  }
  const auto wordOf = ofAmax([target = quantization.target, pow2 = quantization.pow2](float amax) {
    return bitsOf(scaleFor(amax, target, pow2));
  });
  // Narrow formats gain from clipping, whose cost can lie in any column.
  if (format.bits <= 6) {
    return {{1, 0.9F, 0.8F, 0.7F}, wordOf};
  }
  if (quantization.scaling.kind == Scaling::Kind::Block) {
    return {{1}, wordOf};
  }
  // In wider formats a few columns make most of a row's error, and some scale puts their weights
  // close to the grid. Trying many scales on those columns costs about as much as one whole sweep.
  constexpr std::size_t kTrials = 64;
  ScaleSearch search{.wordOf = wordOf, .triedShare = 1.0F / 8};
  for (std::size_t trial = 0; trial < kTrials; ++trial) {
    search.stretches.push_back(std::exp2(static_cast<float>(trial) / kTrials));
  }
  return search;
}

/// Orders the columns from the least harmful, after the wide ones. With blocks, each stays
/// together.
ErrorFeedback orderOf(std::span<const double> harms, const std::vector<std::uint32_t>& wide,
                      std::size_t block) {
  ErrorFeedback feedback{wide, wide.size()};
  std::vector<double> ofBlock(divideRoundingUp(harms.size(), block));
  for (std::uint32_t column = 0; column < harms.size(); ++column) {
    if (!std::ranges::binary_search(wide, column)) {
      feedback.columns.push_back(column);
      ofBlock[column / block] += harms[column];
    }
  }
  const std::span narrow = std::span(feedback.columns).subspan(wide.size());
  std::ranges::stable_sort(narrow, {}, [&](std::uint32_t column) {
    return std::tuple(ofBlock[column / block], column / block, harms[column]);
  });
  for (std::size_t place = 0; place < harms.size(); ++place) {
    const bool byBlock = block > 1 && place > wide.size();
    const bool starts =
        place == 0 || place == wide.size() ||
        (byBlock ? feedback.columns[place] / block != feedback.columns[place - 1] / block
                 : feedback.runs.back().size() == kRunLength);
    if (starts) {
      feedback.runs.push_back({place, place});
    }
    ++feedback.runs.back().end;
  }
  return feedback;
}

/// With H = L Lᵀ, the loss is the sum over b of (Σ_{a ≥ b} error_a · L[a][b])². So going from the
/// last column to the first needs one Cholesky factor, and no inverse. It factors the correlations,
/// which keeps FP32 accurate however far the inputs' sizes lie apart.
bool findShares(ErrorFeedback& feedback, std::span<const float> gram, float damping,
                const Job& job) {
  const std::size_t size = feedback.columns.size();
  std::vector<float> norms(size);
  std::ranges::transform(feedback.columns, norms.begin(), [&](std::size_t column) {
    return std::sqrt(std::max(gram[column * size + column], 1e-30F));
  });
  // An input that was small here may not be elsewhere, so it is damped like a typical one.
  std::vector<float> sorted = norms;
  std::ranges::sort(sorted);
  const float typical = std::max(sorted[size / 2], sorted.back() * 1e-4F);
  for (float& norm : norms) {
    norm = std::max(norm, typical);
  }
  feedback.shares.assign(size * size, 0);
  const MatrixView shares = MatrixView::of(feedback.shares, size);
  for (std::size_t row = 0; row < size; ++row) {
    const std::span<const float> source = gram.subspan(feedback.columns[row] * size, size);
    for (std::size_t column = 0; column <= row; ++column) {
      shares.row(row)[column] = source[feedback.columns[column]] / (norms[row] * norms[column]);
    }
    shares.row(row)[row] += damping;
  }
  if (!std::ranges::all_of(norms, isFinite<float>) || !factorByCholesky(shares, job)) {
    return false;
  }
  std::vector<float> reciprocals(size);
  std::size_t rank = 0;
  for (std::size_t row = 0; row < size; ++row) {
    const float pivot = shares.row(row)[row];
    rank += pivot * pivot > damping + std::min(2 * damping, 0.1F) ? 1 : 0;
    const float diagonal = norms[row] * pivot;
    reciprocals[row] = 1 / diagonal;
    for (std::size_t column = 0; column < row; ++column) {
      shares.row(row)[column] *= norms[row] * reciprocals[column];
    }
    shares.row(row)[row] = diagonal * diagonal;
  }
  return rank > size / kInputsPerDirection;
}

}  // namespace

std::optional<RoundedMatrix> roundedByGptq(std::vector<float> weights, const Extents& extents,
                                           const RecipeSteps& steps,
                                           const Quantization& quantization, const InputGram& gram,
                                           const Job& job) {
  const std::size_t columns = extents.columns;
  const SteppedValues stepped =
      afterSteps(withParameters(steps), "", Role::Weight, std::move(weights), columns);
  RoundedMatrix matrix = roundedMatrix(stepped, extents, steps, quantization);
  weights = stepped.values;
  std::ranges::transform(stepped.aside, weights, weights.begin(), std::plus());

  const std::vector<float> own = gramAfter(steps, gram.values, columns);
  std::vector<double> harms(columns);
  const std::vector<float> nearest = matrix.values();
  for (std::size_t first = 0; first < weights.size(); first += columns) {
    for (std::size_t column = 0; column < columns; ++column) {
      const double error = nearest[first + column] - weights[first + column];
      harms[column] += error * error;
    }
  }
  for (std::size_t column = 0; column < columns; ++column) {
    harms[column] *= own[column * columns + column];
  }

  const ScaleSearch search = scaleSearchFor(quantization, matrix.scales.global);
  const bool hasBlocks = quantization.scaling.kind == Scaling::Kind::Block;
  ErrorFeedback feedback =
      orderOf(harms, matrix.wideColumns, hasBlocks ? quantization.scaling.length : 1);
  const float damping =
      findStep(steps, gptqStep())->amount().value_or(usualDamping(columns, gram.rows));
  if (!findShares(feedback, own, damping, job)) {
    return std::nullopt;
  }
  const std::vector<std::uint8_t> codes =
      roundWithFeedback(MatrixView::of(weights, columns), feedback,
                        Codec(*quantization.format, quantization.rule), matrix.scales, search, job);
  std::ranges::copy(std::as_bytes(std::span(codes)), matrix.codes.begin());
  matrix.takeWide(weights);
  return matrix;
}

}  // namespace taper
