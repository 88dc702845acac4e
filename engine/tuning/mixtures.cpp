#include "engine/tuning/mixtures.h"

#include <algorithm>
#include <numeric>

#include <fmt/format.h>

#include "engine/evaluation/sensitivity.h"
#include "engine/models/layer_recipes.h"

namespace taper {
namespace {

/// Returns the candidates that can share a model. Of two that the target cannot run together, the
/// one with less harm stays.
std::vector<std::size_t> mixableAmong(const LayerScores& scores, IndexRange candidates) {
  std::vector<std::size_t> order(candidates.size());
  std::iota(order.begin(), order.end(), candidates.begin);
  std::ranges::stable_sort(
      order, {}, [&scores](std::size_t index) { return scores.candidates[index].harmOfGroups(); });
  std::vector<std::size_t> kept;
  for (const std::size_t index : order) {
    const auto mixes = [&](std::size_t other) { return scores.candidates[index].mixesWith[other]; };
    if (std::ranges::all_of(kept, mixes)) {
      kept.push_back(index);
    }
  }
  return kept;
}

std::vector<std::vector<Option>> optionsByGroup(const LayerScores& scores,
                                                const std::vector<std::size_t>& mixable,
                                                const FixedChoices& fixed) {
  std::vector<std::vector<Option>> groups(scores.groups.size());
  for (std::size_t group = 0; group < groups.size(); ++group) {
    for (const std::size_t index : fixed.contains(group) ? std::vector{fixed.at(group)} : mixable) {
      groups[group].push_back(scores.candidates[index].groups[group]);
    }
  }
  return groups;
}

/// Returns the candidate that each layer takes. Those in no group take the most common one.
std::vector<std::size_t> candidatesOfLayers(const LayerScores& scores, const Mixture& mixture) {
  std::vector layers(scores.names.size(), commonestOf(scores, mixture));
  for (std::size_t group = 0; group < scores.groups.size(); ++group) {
    for (const std::size_t layer : scores.groups[group]) {
      layers[layer] = mixture.choices[group];
    }
  }
  return layers;
}

}  // namespace

Mixtures::Mixtures(const LayerScores& scores, std::size_t family, const FixedChoices& fixed)
    : scores_(&scores),
      family_(family),
      fixed_(fixed),
      mixable_(mixableAmong(scores, scores.families[family].candidates)),
      frontier_(optionsByGroup(scores, mixable_, fixed)) {}

double Mixtures::predictedAt(std::size_t point) const {
  return scores_->families[family_].floor + frontier_.points()[point].harm;
}

Mixture Mixtures::at(std::size_t point) const {
  return ofOptions(frontier_.choicesAt(point));
}

Mixture Mixtures::within(double bits) const {
  return ofOptions(frontier_.choicesWithin(scores_->bytesOf(bits)));
}

Mixture Mixtures::uniform(std::size_t candidate) const {
  return totalled(std::vector(scores_->groups.size(), candidate));
}

Mixture Mixtures::ofOptions(std::vector<std::size_t> options) const {
  for (std::size_t& option : options) {
    option = mixable_[option];
  }
  return totalled(std::move(options));
}

Mixture Mixtures::totalled(std::vector<std::size_t> choices) const {
  for (const auto& [group, candidate] : fixed_) {
    choices[group] = candidate;
  }
  Mixture mixture{family_, std::move(choices), 0, scores_->families[family_].floor};
  for (std::size_t group = 0; group < mixture.choices.size(); ++group) {
    const Option& option = scores_->candidates[mixture.choices[group]].groups[group];
    mixture.bytes += option.bytes;
    mixture.divergence += option.harm;
  }
  return mixture;
}

PredictedFrontier Mixtures::predictedFrontier() const {
  const ScoredFamily& family = scores_->families[family_];
  PredictedFrontier result{
      family.name, &scores_->candidates[family.candidates.begin].recipe.all.formatOrDefault()};
  for (const Option& point : frontier_.points()) {
    result.points.emplace_back(scores_->bitsOf(point.bytes), family.floor + point.harm);
  }
  return result;
}

std::size_t commonestOf(const LayerScores& scores, const Mixture& mixture) {
  const IndexRange own = scores.families[mixture.family].candidates;
  std::vector<std::size_t> counts(scores.candidates.size());
  for (const std::size_t choice : mixture.choices) {
    ++counts[choice];
  }
  const auto ofFamily = std::span(counts).subspan(own.begin, own.size());
  return own.begin + (std::ranges::max_element(ofFamily) - ofFamily.begin());
}

RecipeScore recipeScoreOf(const LayerScores& scores, const Mixture& mixture) {
  const std::size_t base = commonestOf(scores, mixture);
  const Recipe& recipe = scores.candidates[base].recipe;
  RecipeScore score{recipe, &recipe.all.formatOrDefault(), scores.families[mixture.family].name};
  score.predicted = mixture.divergence;
  for (std::size_t group = 0; group < scores.groups.size(); ++group) {
    if (mixture.choices[group] == base) {
      continue;
    }
    const Recipe& other = scores.candidates[mixture.choices[group]].recipe;
    std::vector<std::string> layers;
    for (const std::size_t layer : scores.groups[group]) {
      layers.push_back(scores.names[layer]);
    }
    for (const std::string& layer : foldedLayers(layers, Folding::Experts, {&recipe, &other})) {
      copyLayer(score.recipe, other, layer);
    }
    score.recipe.calibration = other.calibration ? other.calibration : score.recipe.calibration;
    score.recipe.name =
        fmt::format("{} mixed to {:.3f} bits", score.family, scores.bitsOf(mixture.bytes));
  }
  return score;
}

Sensitivity sensitivityOf(const LayerScores& scores, const Mixture& mixture) {
  const std::vector<std::size_t> layers = candidatesOfLayers(scores, mixture);
  std::vector<LayerHarm> harms(layers.size());
  for (std::size_t index = 0; index < layers.size(); ++index) {
    harms[index] = scores.candidates[layers[index]].layers[index];
  }
  return estimatedSensitivity(recipeScoreOf(scores, mixture).recipe, scores.sample,
                              scores.reference, scores.names, harms);
}

}  // namespace taper
