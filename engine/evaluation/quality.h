#pragma once

#include "engine/evaluation/row_scores.h"

namespace taper {

/// How well a model predicts, compared with the same model in FP32.
struct Quality {
  ModelTask task = ModelTask::Language;
  std::size_t count = 0;  ///< How many tokens, series or examples were predicted.
  /// In nats per token or example, or the mean squared error of standardized series. NaN without
  /// labels.
  double loss = 0;
  double referenceLoss = 0;
  /// KL(FP32 ‖ this) in nats per token or example, or the mean squared difference of the forecasts.
  double divergence = 0;
  double agreement = 0;  ///< The share of rows with the same first choice. NaN for forecasts.
  /// The standard error of `cost`. NaN for forecasts, whose windows overlap.
  double costError = 0;
  double divergenceError = 0;  ///< The standard error of `divergence`. NaN for forecasts.
  double accuracy = 0;         ///< The share of rows whose first choice is the label.
  double referenceAccuracy = 0;

  bool forecasts() const { return task == ModelTask::Forecast; }
  bool classifies() const { return task == ModelTask::Classes; }
  bool hasLabels() const { return !std::isnan(referenceLoss); }
  /// Whether the outputs had neither NaN nor Inf.
  bool isFinite() const {
    return std::isfinite(divergence) && (!hasLabels() || std::isfinite(loss));
  }
  /// Returns the perplexity, which is exp(loss), or the forecast error.
  double figure() const { return forecasts() ? loss : std::exp(loss); }
  double referenceFigure() const { return forecasts() ? referenceLoss : std::exp(referenceLoss); }
  /// Returns the share by which the figure exceeds FP32's.
  double cost() const { return figure() / referenceFigure() - 1; }
  /// Returns the divergence for ranking, with infinity in place of NaN.
  double rankedDivergence() const { return std::isnan(divergence) ? kInfinity : divergence; }
  /// Returns the cost that the divergence would cause if the data followed FP32's predictions.
  double expectedCost() const {
    return forecasts() ? rankedDivergence() / referenceLoss : rankedDivergence();
  }
};

/// Accumulates the scores of many passes, in constant memory.
class QualitySums {
public:
  explicit QualitySums(const ModelData& data)
      : sums_{.task = data.task}, hasLabels_(data.hasLabels) {}

  void add(const RowScores& own, const RowScores& reference);
  Quality quality() const;

private:
  Quality sums_;
  bool hasLabels_;
  double squaredExcesses_ = 0;
  double squaredDivergences_ = 0;
};

}  // namespace taper
