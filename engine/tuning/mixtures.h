#pragma once

#include <map>

#include "engine/evaluation/model_results.h"
#include "engine/tuning/layer_scores.h"

namespace taper {

/// A candidate for each group of layers, with what they should cost together.
struct Mixture {
  std::size_t family = 0;
  std::vector<std::size_t> choices;
  std::size_t bytes = 0;  ///< Of the groups.
  double divergence = 0;

  bool operator==(const Mixture&) const = default;
};

/// Maps groups to the candidates that they must take, which may be of any family.
using FixedChoices = std::map<std::size_t, std::size_t>;

/// Finds the best mixtures of one family's candidates, at every size.
class Mixtures {
public:
  /// The scores must outlive this.
  Mixtures(const LayerScores& scores, std::size_t family, const FixedChoices& fixed = {});

  const LayerScores& scores() const { return *scores_; }

  /// Returns how many mixtures the frontier has. They count from the smallest.
  std::size_t size() const { return frontier_.points().size(); }
  double predictedAt(std::size_t point) const;
  Mixture at(std::size_t point) const;

  /// Returns the closest mixture of at most so many bits per weight, or else the smallest.
  Mixture within(double bits) const;

  /// Returns the mixture in which every group that is not fixed takes this candidate.
  Mixture uniform(std::size_t candidate) const;

  PredictedFrontier predictedFrontier() const;

private:
  Mixture totalled(std::vector<std::size_t> choices) const;
  Mixture ofOptions(std::vector<std::size_t> options) const;

  const LayerScores* scores_;
  std::size_t family_;
  FixedChoices fixed_;
  std::vector<std::size_t> mixable_;  ///< The candidate of each of a free group's options.
  Frontier frontier_;
};

/// Returns the candidate of the mixture's own family that most groups take.
std::size_t commonestOf(const LayerScores& scores, const Mixture& mixture);

/// Returns a mixture's recipe with its predicted divergence, ready to be measured.
RecipeScore recipeScoreOf(const LayerScores& scores, const Mixture& mixture);

Sensitivity sensitivityOf(const LayerScores& scores, const Mixture& mixture);

}  // namespace taper
