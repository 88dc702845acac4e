#include "engine/evaluation/quality.h"

namespace taper {

void QualitySums::add(const RowScores& own, const RowScores& reference) {
  for (std::size_t row = 0; row < own.losses.size(); ++row) {
    const double excess = own.losses[row] - reference.losses[row];
    squaredExcesses_ += excess * excess;
    sums_.loss += own.losses[row];
    sums_.referenceLoss += reference.losses[row];
    sums_.divergence += own.divergences[row];
    squaredDivergences_ += own.divergences[row] * own.divergences[row];
  }
  for (std::size_t row = 0; row < own.choices.size(); ++row) {
    const bool hasChoice = std::isfinite(own.losses[row]);
    sums_.agreement += hasChoice && own.choices[row] == reference.choices[row] ? 1 : 0;
    sums_.accuracy += hasChoice && own.choices[row] == own.labels[row] ? 1 : 0;
    sums_.referenceAccuracy += reference.choices[row] == own.labels[row] ? 1 : 0;
  }
  sums_.count += own.losses.size();
}

Quality QualitySums::quality() const {
  const auto count = static_cast<double>(sums_.count);
  Quality mean = sums_;
  for (double* sum : {&mean.loss, &mean.referenceLoss, &mean.divergence, &mean.agreement,
                      &mean.accuracy, &mean.referenceAccuracy}) {
    *sum /= count;
  }
  mean.divergence = std::max(mean.divergence, 0.0);
  const double excess = mean.loss - mean.referenceLoss;
  const double variance = std::max(squaredExcesses_ / count - excess * excess, 0.0);
  mean.costError = std::exp(excess) * std::sqrt(variance / (count - 1));
  const double scatter = squaredDivergences_ / count - mean.divergence * mean.divergence;
  mean.divergenceError = std::sqrt(std::max(scatter, 0.0) / (count - 1));
  if (mean.forecasts() || !std::isfinite(excess)) {
    mean.agreement = mean.costError = mean.divergenceError = mean.accuracy = kNan;
  }
  if (!hasLabels_) {
    mean.loss = mean.referenceLoss = mean.costError = mean.accuracy = mean.referenceAccuracy = kNan;
  }
  return mean;
}

}  // namespace taper
