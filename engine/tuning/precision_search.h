#pragma once

#include "engine/pretrained/loaded_model.h"
#include "engine/pretrained/model_results.h"

namespace taper {

/// Holds recipes to a budget on a sample, of which it keeps FP32's losses.
class BudgetJudge {
public:
  BudgetJudge(LoadedModel& model, const Sample& sample, double budget, const Job& job);

  const Sample& sample() const { return sample_; }
  double budget() const { return budget_; }
  /// Without divergence and agreement.
  Quality measure(const Recipe& recipe, const Job& job) const;
  /// By a standard error, so that the luck of one sample does not decide.
  bool allows(const Quality& quality) const;

private:
  std::vector<RowScores> lossesUnderWay(const Job& job) const;

  LoadedModel* model_;
  Sample sample_;
  double budget_;
  std::vector<RowScores> reference_;
};

struct SearchResult {
  Recipe recipe;
  Quality quality;
  bool meetsBudget = false;
  std::vector<Recipe> others;              ///< On the same path, for drawing it.
  std::optional<Sensitivity> sensitivity;  ///< What ordered the layers.
};

/// Moves on from a recipe that has been judged. If that is over the budget, it takes layers to
/// BF16, the most harmful per weight first, until it is within. Else it takes weights to
/// `narrower`, if there is one, the least harmful first, for as long as it stays within. The count
/// is found by bisection.
void searchPrecision(LoadedModel& model, SearchResult& result, const Format* narrower,
                     const BudgetJudge& judge, const Job& job);

}  // namespace taper
