#pragma once

#include <vector>

#include "engine/network/network_context.h"

namespace taper {

/// How well a model predicts, compared with the same model in FP32.
struct Quality {
  bool forecasts = false;
  std::size_t count = 0;  ///< How many tokens, or series, were predicted.
  double loss = 0;        ///< In nats per token, or the mean squared error of standardized series.
  double referenceLoss = 0;
  /// KL(FP32 ‖ this) in nats per token, or the mean squared difference of the forecasts.
  double divergence = 0;
  double agreement = 0;  ///< The share of tokens with the same first choice. NaN for forecasts.
  /// The standard error of `cost`. NaN for forecasts, whose windows overlap.
  double costError = 0;
  double divergenceError = 0;  ///< The standard error of `divergence`. NaN for forecasts.

  /// Returns the perplexity, or the forecast error.
  double figure() const;
  double referenceFigure() const;
  /// Returns the share by which the figure exceeds FP32's.
  double cost() const { return figure() / referenceFigure() - 1; }
  /// Returns the divergence for ranking, with infinity in place of NaN.
  double rankedDivergence() const;
  /// Returns the cost that the divergence would cause if the data followed FP32's predictions.
  double expectedCost() const {
    return forecasts ? rankedDivergence() / referenceLoss : rankedDivergence();
  }
};

/// The scores of each predicted token, or of each series.
struct RowScores {
  std::vector<float> losses;
  // These two are empty without reference outputs.
  std::vector<float> divergences;
  std::vector<float> agreements;
};

/// Scores a batch of one sequence, or of any number of series. `reference` may be absent.
RowScores scoreOutputs(Compute& compute, const Batch& batch, const Array& outputs,
                       const Array& reference = {});

/// Accumulates the scores of many passes, in constant memory.
class QualitySums {
public:
  explicit QualitySums(bool forecasts) : sums_{.forecasts = forecasts} {}

  void add(const RowScores& own, const RowScores& reference);
  Quality quality() const;

private:
  Quality sums_;
  double squaredExcesses_ = 0;
  double squaredDivergences_ = 0;
};

}  // namespace taper
