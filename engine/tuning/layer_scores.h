#pragma once

#include "engine/evaluation/gradient_scores.h"
#include "engine/tuning/candidates.h"
#include "engine/tuning/frontier.h"

namespace taper {

/// A candidate, with what each layer costs under it.
struct ScoredCandidate : Candidate {
  std::size_t family = 0;
  std::vector<LayerHarm> layers;
  std::vector<Option> groups;
  /// For each other candidate, whether the target runs layers of both in one model.
  std::vector<bool> mixesWith;

  double harmOfGroups() const;
};

struct ScoredFamily {
  std::string name;
  IndexRange candidates;
  double floor = 0;  ///< What attention and the layers in no group cost.
};

/// The gradient scores of some candidates, with all else that mixing their layers takes. It does
/// not refer to the model, so it answers for any mixture after the model is gone.
struct LayerScores {
  std::string sample;
  Quality reference;

  std::vector<std::string> names;            ///< Of the linear layers, as they run.
  std::vector<std::array<SiteId, 2>> sites;  ///< Each layer's weights and input.
  std::vector<LayerEnergy> energies;

  /// The layers that always take one candidate: those that runtimes fuse, and a layer's experts.
  /// The head is in no group.
  std::vector<std::vector<std::size_t>> groups;
  double weights = 0;  ///< How many the groups have.

  std::vector<ScoredCandidate> candidates;
  std::vector<ScoredFamily> families;

  double bitsOf(std::size_t bytes) const { return 8 * static_cast<double>(bytes) / weights; }
  std::size_t bytesOf(double bits) const { return static_cast<std::size_t>(bits * weights / 8); }
};

/// Scores the candidates of all families in one pass. They must be fitted. A family's floor is so
/// far that of the layers in no group.
LayerScores scoreLayers(LoadedModel& model, const std::vector<CandidateFamily>& families,
                        const Sample& sample, const Job& job);

/// Measures the floors, which then have what attention costs too.
void measureFloors(LayerScores& scores, LoadedModel& model, const Sample& sample, const Job& job);

}  // namespace taper
