#include "engine/calibration/step_fitter.h"

#include "engine/quantize/rounded_matrix.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/matrix_view.h"

namespace taper {
namespace {

/// An optional step must leave at most this share of the error, or it is not worth its bits.
constexpr double kWorthwhile = 0.95;

/// Returns each column's mean of `term`.
template <class Term>
std::vector<float> columnMeans(std::span<const float> values, std::size_t columns, Term term) {
  std::vector<double> sums(columns);
  for (std::size_t first = 0; first < values.size(); first += columns) {
    for (std::size_t column = 0; column < columns; ++column) {
      sums[column] += term(double{values[first + column]});
    }
  }
  std::vector<float> means(columns);
  const std::size_t rows = values.size() / columns;
  std::ranges::transform(sums, means.begin(), [rows](double sum) {
    return narrowToFloat(sum / static_cast<double>(rows));
  });
  return means;
}

std::vector<float> outputsOf(std::vector<float> inputs, std::vector<float> weights,
                             std::size_t columns) {
  return productOf(MatrixView::of(inputs, columns), MatrixView::of(weights, columns).transposed());
}

}  // namespace

StepFitter::StepFitter(const SeenInputs& seen, std::span<const float> weights)
    : columns_(seen.columns()),
      inputs_(seen.probe()),
      maxima_{seen.maxima(), std::vector<float>(columns_)} {
  constexpr std::size_t kOutputs = 96;
  const std::size_t rows = weights.size() / columns_;
  for (std::size_t row = 0; row < rows; ++row) {
    const std::span<const float> own = weights.subspan(row * columns_, columns_);
    kernels().raiseMaxima(own, 1, maxima_.weightMaxima.data());
    if (row % divideRoundingUp(rows, kOutputs) == 0) {
      weights_.insert(weights_.end(), own.begin(), own.end());
    }
  }
  wanted_ = outputsOf(inputs_.values, weights_, columns_);
}

ChannelStatistics StepFitter::statisticsAfter(const RecipeSteps& steps) const {
  const auto square = [](double value) { return value * value; };
  const std::vector<float> inputs =
      afterSteps(steps, "", Role::Activation, inputs_.values, columns_).values;
  ChannelStatistics statistics = maxima_;
  statistics.means = columnMeans(std::span(inputs).subspan(inputs_.greatest * columns_), columns_,
                                 std::identity());
  statistics.inputSquares = columnMeans(inputs, columns_, square);
  statistics.weightSquares =
      columnMeans(afterSteps(steps, "", Role::Weight, weights_, columns_).values, columns_, square);
  return statistics;
}

// A row's error counts against the size of that row and a typical one together. Otherwise the few
// huge rows would decide alone, though the norms that follow scale them down.
double StepFitter::errorOf(const Trial& trial) {
  const auto known = std::ranges::find(tried_, trial, [](const auto& own) { return own.first; });
  if (known != tried_.end()) {
    return known->second;
  }
  const auto rounded = [&](const std::vector<float>& values, Role role, const Quantization& rule) {
    return simulatedValues(afterSteps(trial.steps, "", role, values, columns_),
                           {values.size() / columns_, columns_}, alongRows(rule));
  };
  const std::vector<float> outputs =
      outputsOf(rounded(inputs_.values, Role::Activation, trial.ofInput),
                rounded(weights_, Role::Weight, trial.ofWeights), columns_);
  const std::size_t width = weights_.size() / columns_;
  std::vector<double> errors(outputs.size() / width);
  std::vector<double> sizes(errors.size());
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    const double difference = double{outputs[index]} - wanted_[index];
    errors[index / width] += difference * difference;
    sizes[index / width] += double{wanted_[index]} * wanted_[index];
  }
  std::vector<double> sorted = sizes;
  std::ranges::sort(sorted);
  double total = 0;
  for (std::size_t row = 0; row < errors.size(); ++row) {
    total += errors[row] / (sizes[row] + 10 * sorted[sorted.size() / 2] + 1e-300);
  }
  tried_.emplace_back(trial, total);
  return total;
}

RecipeSteps StepFitter::fitted(const RecipeSteps& steps, const Quantization& ofWeights,
                               const Quantization& ofInput) {
  RecipeSteps result;
  for (const RecipeStep& step : steps) {
    if (step.hasParameters() || step.kind().candidates == nullptr) {
      result.push_back(step);
      continue;
    }
    const RecipeSteps earlier = withParameters(result);
    const std::vector<StepParameters> candidates =
        step.kind().candidates(statisticsAfter(earlier), step.amount());
    double least =
        step.isOptional() ? kWorthwhile * errorOf({earlier, ofWeights, ofInput}) : kInfinity;
    std::optional<RecipeStep> best;
    for (const StepParameters& parameters : candidates) {
      Trial trial{earlier, ofWeights, ofInput};
      trial.steps.push_back(RecipeStep::fitted(step.kind(), parameters));
      const double error = step.isOptional() || candidates.size() > 1 ? errorOf(trial) : 0;
      if (error < least) {
        least = error;
        best = trial.steps.back();
      }
    }
    if (best) {
      result.push_back(*best);
    }
  }
  return result;
}

}  // namespace taper
