#pragma once

#include "engine/analysis/layer_grid.h"
#include "engine/tuning/mixtures.h"

namespace taper {

/// How many candidates a map has. Each takes longer than the one before.
enum class MapDepth : std::uint8_t {
  Glance,   ///< The first recipe as it is, and BF16.
  Formats,  ///< Every recipe, also with scales per channel and with narrower weights.
  Steps,    ///< All the methods of tuning, which need data to be fitted on.
};

/// What the user has asked of a map. It names things, so that it holds for a deeper map too.
struct MixRequest {
  std::string family;
  std::optional<double> bits;                  ///< If unset, the recipe is taken as it is.
  std::map<std::size_t, std::string> painted;  ///< Candidates' names, by group.
};

/// A map's answer to a `MixRequest`.
struct MixResult {
  Mixture mixture;
  PredictedFrontier frontier;  ///< Of the mixture's family, keeping to the paint.
};

/// A model's layers on a grid, with what each costs under every candidate. What it answers takes a
/// time that follows the cells, not the layers.
class HarmMap {
public:
  /// The layers of a cell that are in one group, or in none.
  struct Part {
    std::optional<std::size_t> group;
    std::vector<LayerHarm> harms;  ///< By candidate.
  };

  /// `about` describes the model and its data. `otherBytes` is the size of all but the groups.
  HarmMap(LayerScores scores, ModelResults about, std::size_t otherBytes);

  const LayerScores& scores() const { return scores_; }
  const ModelResults& about() const { return about_; }
  const LayerGrid& grid() const { return grid_; }

  std::optional<std::size_t> familyNamed(const std::string& name) const;
  std::optional<std::size_t> candidateNamed(const std::string& name) const;

  /// Whether a candidate is worth painting on a family's mixture, and the target can run the two.
  bool isOffered(std::size_t candidate, std::size_t family) const;

  /// Returns a candidate's bits per weight, over all groups.
  double weightBitsOf(std::size_t candidate) const { return bits_[candidate]; }

  const std::vector<Part>& partsOf(std::size_t cell) const { return parts_[cell]; }

  /// Returns the frontier of a family as it is without paint.
  const PredictedFrontier& frontierOf(std::size_t family) const { return frontiers_[family]; }

  /// Falls back on the first family, and ignores paint that the map does not offer.
  MixResult mix(const MixRequest& request) const;

  double bitsOf(const Mixture& mixture) const { return scores_.bitsOf(mixture.bytes); }
  std::size_t checkpointBytesOf(const Mixture& mixture) const {
    return otherBytes_ + mixture.bytes;
  }

  /// Returns the candidate that a cell takes, and the sum of its layers' harms.
  std::size_t candidateAt(std::size_t cell, const Mixture& mixture) const;
  LayerHarm harmAt(std::size_t cell, const Mixture& mixture) const;

  /// Returns the energies of a cell's weights and inputs.
  const LayerEnergy& energyAt(std::size_t cell) const { return energies_[cell]; }

  std::size_t worstCell(const Mixture& mixture) const;
  std::size_t worstLayerAt(std::size_t cell, const Mixture& mixture) const;

  /// Returns the request's mixture, then a rival from each of the other families that are named:
  /// its best mixture of that size, or beside a recipe as it is, that family's as it is.
  std::vector<Mixture> withRivals(const MixRequest& request,
                                  const std::vector<std::string>& rivals) const;

private:
  LayerScores scores_;
  ModelResults about_;
  std::size_t otherBytes_;
  LayerGrid grid_;
  std::vector<std::vector<Part>> parts_;
  std::vector<LayerEnergy> energies_;
  std::vector<PredictedFrontier> frontiers_;
  std::vector<double> bits_;
};

/// Scores a model's layers under the narrow ones of these recipes. Throws InputError if there is
/// none, or if the settings' target cannot run the first; any other such recipe is left out.
HarmMap mapHarm(LoadedModel& model, std::vector<Recipe> recipes, MapDepth depth, const Job& job);

}  // namespace taper
