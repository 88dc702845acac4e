#include "engine/evaluation/row_scores.h"

namespace taper {
namespace {

std::vector<double> squaredErrors(Compute& compute, const Array& outputs, const Array& targets) {
  const Array spoilt = compute.array(outputs.extents);
  const Array errors = compute.array({1, outputs.extents.rows});
  compute.run(op::Write{{outputs.values()}, spoilt.values()}, {spoilt.count()});
  compute.run(op::SquaredError{spoilt.floats(), targets.floats(), 1, errors.floats()},
              Rows::of(spoilt));
  const std::vector<float> values = compute.read(errors);
  return {values.begin(), values.end()};
}

double logOfSum(double firstLog, double secondLog) {
  return std::max(secondLog, firstLog) + std::log1p(std::exp(-std::fabs(firstLog - secondLog)));
}

}  // namespace

// A text's last token is not scored, since it predicts one outside the window.
LogitScorer::LogitScorer(const Batch& batch, ModelTask task)
    : labels_(batch.labels), rows_(batch.labels.count() - (task == ModelTask::Language ? 1 : 0)) {}

void LogitScorer::add(Compute& compute, const Array& logits, std::size_t first,
                      const Array& reference, const LogitScorer* ofReference) {
  using Op = op::ScoreLogits;
  const Array summaries = compute.array({rows_.size(), Op::kFigures});
  compute.run(Op{logits.floats(), reference.floats(), labels_.as<std::uint32_t>(), first,
                 summaries.floats()},
              {rows_.size() * logits.extents.columns, logits.extents.columns});
  const std::vector<float> figures = compute.read(summaries);
  for (std::size_t index = 0; index < rows_.size(); ++index) {
    const float* own = &figures[index * Op::kFigures];
    Row& row = rows_[index];
    row.ofPiece = own[Op::Greatest] + std::log(double{own[Op::Sum]});
    row.logSum = logOfSum(row.logSum, row.ofPiece);
    row.ofLabel += own[Op::OfLabel];
    if (own[Op::Greatest] > row.greatest) {
      row.greatest = own[Op::Greatest];
      const auto last = static_cast<float>(logits.extents.columns - 1);
      row.choice = static_cast<std::uint32_t>(first) +
                   static_cast<std::uint32_t>(std::min(own[Op::Choice], last));
    }
    const Row& theirs = ofReference != nullptr ? ofReference->rows_[index] : row;
    const double gapInPiece = own[Op::Divergence] + (theirs.ofPiece - row.ofPiece);
    row.gap += std::exp(theirs.ofPiece - theirs.logSum) * (gapInPiece - row.gap);
    row.referenceLogSum = theirs.logSum;
  }
}

RowScores LogitScorer::scores(Compute& compute) const {
  RowScores scores{.labels = compute.read<std::uint32_t>(labels_)};
  for (const Row& row : rows_) {
    scores.losses.push_back(row.logSum - row.ofLabel);
    scores.divergences.push_back(row.gap - (row.referenceLogSum - row.logSum));
    scores.choices.push_back(row.choice);
  }
  return scores;
}

RowScores scoreOutputs(Compute& compute, ModelTask task, const Batch& batch, const Array& outputs,
                       const Array& reference) {
  if (task == ModelTask::Forecast) {
    return {squaredErrors(compute, outputs, batch.targets),
            reference ? squaredErrors(compute, outputs, reference)
                      : std::vector<double>(outputs.extents.rows)};
  }
  LogitScorer scorer(batch, task);
  scorer.add(compute, outputs, 0, reference);
  return scorer.scores(compute);
}

}  // namespace taper
