#pragma once

#include "engine/evaluation/model_results.h"
#include "engine/tuning/candidates.h"
#include "engine/tuning/frontier.h"

namespace taper {

/// Predicts the divergence of any mixture of some candidates' layers, from their gradient scores.
/// Layers that runtimes fuse, and all the experts of a layer, always take the same candidate.
class Mixtures {
public:
  /// The candidates must be fitted, and the last must be the one in BF16.
  Mixtures(LoadedModel& model, std::vector<Candidate> candidates, const Sample& sample,
           const std::string& family, const Job& job);

  const std::vector<Candidate>& candidates() const { return candidates_; }
  const Quality& reference() const { return scores_.reference; }
  const Frontier& frontier() const { return *frontier_; }
  PredictedFrontier predictedFrontier() const;
  double bitsOf(std::size_t bytes) const { return 8 * static_cast<double>(bytes) / weights_; }
  std::size_t bytesOf(double bits) const { return static_cast<std::size_t>(bits * weights_ / 8); }
  double predictedAt(std::size_t point) const { return floor_ + frontier().points()[point].harm; }

  /// These return a recipe with its predicted divergence, ready to be measured.
  RecipeScore mixtureOf(const std::vector<std::size_t>& choices) const;
  RecipeScore candidateAt(std::size_t index) const;
  Sensitivity sensitivityOf(const std::vector<std::size_t>& choices) const;

private:
  /// Returns the candidate that each layer takes. Those in no group take the most common one.
  std::vector<std::size_t> candidatesOfLayers(const std::vector<std::size_t>& choices) const;

  LoadedModel* model_;
  std::vector<Candidate> candidates_;
  Sample sample_;
  std::string family_;
  GradientScores scores_;
  std::vector<std::vector<std::size_t>> groups_;  ///< The indices of each group's layers.
  std::vector<std::size_t> mixable_;              ///< The candidate of each of a group's options.
  std::optional<Frontier> frontier_;
  double weights_ = 0;
  double floor_ = 0;  ///< What attention and the layers in no group cost, as measured.
};

}  // namespace taper
