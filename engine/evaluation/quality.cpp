#include "engine/evaluation/quality.h"

#include <cmath>
#include <numeric>

namespace taper {
namespace {

std::vector<float> squaredErrors(Compute& compute, const Array& outputs, const Array& targets) {
  const Array spoilt = compute.array(outputs.extents);
  const Array errors = compute.array({1, outputs.extents.rows});
  compute.run(op::Write{{outputs.values()}, spoilt.values()}, {spoilt.count()});
  compute.run(op::SquaredError{spoilt.floats(), targets.floats(), 1, errors.floats()},
              Rows::of(spoilt));
  return compute.read(errors);
}

}  // namespace

double Quality::figure() const {
  return forecasts ? loss : std::exp(loss);
}

double Quality::referenceFigure() const {
  return forecasts ? referenceLoss : std::exp(referenceLoss);
}

double Quality::rankedDivergence() const {
  return std::isnan(divergence) ? kInfinity : divergence;
}

RowScores scoreOutputs(Compute& compute, const Batch& batch, const Array& outputs,
                       const Array& reference) {
  RowScores scores;
  if (batch.targets) {
    scores.losses = squaredErrors(compute, outputs, batch.targets);
    if (reference) {
      scores.divergences = squaredErrors(compute, outputs, reference);
    }
    return scores;
  }
  // The last token is not scored, since it predicts one outside the window.
  const Extents predicted{1, outputs.extents.rows - 1};
  const Array losses = compute.array(predicted);
  const Array divergences = compute.array(predicted);
  const Array agreements = compute.array(predicted);
  compute.run(op::ScoreLogits{outputs.floats(), batch.labels.as<std::uint32_t>(), losses.floats(),
                              reference.floats(), divergences.floats(), agreements.floats()},
              {predicted.columns * outputs.extents.columns, outputs.extents.columns});
  scores.losses = compute.read(losses);
  if (reference) {
    scores.divergences = compute.read(divergences);
    scores.agreements = compute.read(agreements);
  }
  return scores;
}

void QualitySums::add(const RowScores& own, const RowScores& reference) {
  for (std::size_t row = 0; row < own.losses.size(); ++row) {
    const double excess = double{own.losses[row]} - reference.losses[row];
    squaredExcesses_ += excess * excess;
    sums_.loss += own.losses[row];
    sums_.referenceLoss += reference.losses[row];
  }
  for (const double divergence : own.divergences) {
    squaredDivergences_ += divergence * divergence;
  }
  sums_.count += own.losses.size();
  sums_.divergence += std::accumulate(own.divergences.begin(), own.divergences.end(), 0.0);
  sums_.agreement += std::accumulate(own.agreements.begin(), own.agreements.end(), 0.0);
}

Quality QualitySums::quality() const {
  const auto count = static_cast<double>(sums_.count);
  Quality mean = sums_;
  for (double* sum : {&mean.loss, &mean.referenceLoss, &mean.divergence, &mean.agreement}) {
    *sum /= count;
  }
  mean.divergence = std::max(mean.divergence, 0.0);
  const double excess = mean.loss - mean.referenceLoss;
  const double variance = std::max(squaredExcesses_ / count - excess * excess, 0.0);
  mean.costError = std::exp(excess) * std::sqrt(variance / (count - 1));
  const double scatter = squaredDivergences_ / count - mean.divergence * mean.divergence;
  mean.divergenceError = std::sqrt(std::max(scatter, 0.0) / (count - 1));
  if (mean.forecasts || !std::isfinite(excess)) {
    mean.agreement = mean.costError = mean.divergenceError = kNan;
  }
  return mean;
}

}  // namespace taper
