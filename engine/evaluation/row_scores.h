#pragma once

#include <cmath>

#include "engine/models/model_data.h"

namespace taper {

/// The scores of each predicted token, series or example of one pass.
struct RowScores {
  std::vector<double> losses;
  std::vector<double> divergences;  ///< These are zero without reference outputs.
  // These two are empty for forecasts.
  std::vector<std::uint32_t> choices;
  std::vector<std::uint32_t> labels;
};

/// Scores logits that come a piece of the vocabulary at a time, so that they are never held whole.
/// The divergence is the one between the pieces' total probabilities, plus the mean of those within
/// them.
class LogitScorer {
public:
  /// For a language model, the batch must have one sequence.
  LogitScorer(const Batch& batch, ModelTask task);

  /// Adds the logits of the tokens from `first` on. `reference` may be absent. If there are several
  /// pieces, `ofReference` must just have been given it.
  void add(Compute& compute, const Array& logits, std::size_t first, const Array& reference = {},
           const LogitScorer* ofReference = nullptr);
  RowScores scores(Compute& compute) const;

private:
  struct Row {
    double logSum = -kInfinity;  ///< The logarithm of the sum of exp(logit).
    double ofPiece = 0;          ///< The same for the last piece.
    double referenceLogSum = 0;
    double gap = 0;  ///< The reference's mean of its logit less this one's.
    float greatest = -kFloatMax;
    float ofLabel = 0;
    std::uint32_t choice = 0;
  };

  Array labels_;
  std::vector<Row> rows_;
};

/// Scores a pass's whole outputs. `reference` may be absent.
RowScores scoreOutputs(Compute& compute, ModelTask task, const Batch& batch, const Array& outputs,
                       const Array& reference = {});

}  // namespace taper
