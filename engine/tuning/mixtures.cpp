#include "engine/tuning/mixtures.h"

#include <numeric>

#include <fmt/core.h>

#include "engine/evaluation/evaluation.h"
#include "engine/evaluation/sensitivity.h"
#include "engine/models/layer_recipes.h"

namespace taper {
namespace {

/// A harm beyond this is no worse, and sums of it stay finite.
constexpr double kRuin = 1e6;

std::vector<std::vector<std::size_t>> fusedGroupsOf(const LoadedModel& model) {
  std::map<std::pair<std::size_t, std::size_t>, std::vector<std::size_t>> byKey;
  for (std::size_t index = 0; index < model.layers().size(); ++index) {
    if (const LayerEntry& layer = model.layers()[index]; layer.kind != SiteKind::HighPrecision) {
      byKey[{layer.stage, layer.weight->isExpert ? SIZE_MAX : layer.firstSibling}].push_back(index);
    }
  }
  std::vector<std::vector<std::size_t>> groups(byKey.size());
  std::ranges::transform(byKey, groups.begin(), [](const auto& entry) { return entry.second; });
  return groups;
}

/// Returns the candidates that can share a model, given a layer of each. Of two that the target
/// cannot run together, the one with less harm stays.
std::vector<std::size_t> mixableAmong(std::span<const LayerScheme> layers,
                                      std::span<const double> harms, const ExportTarget& target) {
  std::vector<std::size_t> order(layers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [harms](std::size_t index) { return harms[index]; });
  std::vector<std::size_t> kept;
  for (const std::size_t index : order) {
    const auto mixes = [&](std::size_t other) {
      return target.mixes(layers[index], layers[other]);
    };
    if (target.mixes == nullptr || std::ranges::all_of(kept, mixes)) {
      kept.push_back(index);
    }
  }
  return kept;
}

}  // namespace

Mixtures::Mixtures(LoadedModel& model, std::vector<Candidate> candidates, const Sample& sample,
                   const std::string& family, const Job& job)
    : model_(&model),
      candidates_(std::move(candidates)),
      sample_(sample),
      family_(family),
      groups_(fusedGroupsOf(model)) {
  std::vector<Recipe> recipes(candidates_.size());
  std::ranges::transform(candidates_, recipes.begin(), &Candidate::recipe);
  scores_ = scoreByGradients(model, sample, recipes, job.part(0, 0.85));

  const ExportTarget& target = exportTargetNamed(model.settings().target);
  std::vector options(recipes.size(), std::vector<Option>(groups_.size()));
  std::vector<double> totals(recipes.size());
  std::vector<LayerScheme> firstLayers;
  for (std::size_t index = 0; index < recipes.size(); ++index) {
    const ModelScheme scheme = schemeOf(model, recipes[index]);
    firstLayers.push_back(scheme.layers[groups_.front().front()]);
    for (std::size_t group = 0; group < groups_.size(); ++group) {
      for (const std::size_t layer : groups_[group]) {
        const double harm = std::min(scores_.layers[index][layer].total(), kRuin);
        options[index][group].bytes +=
            bytesFor(scheme.layers[layer], target.storesCodes ? target : taperTarget());
        options[index][group].harm += harm;
        totals[index] += harm;
        weights_ +=
            index == 0 ? static_cast<double>(model.layers()[layer].weight->extents.count()) : 0;
      }
    }
  }
  const RecipeScore wide =
      scoreRecipes(model, sample, {{recipes.back()}}, {}, job.part(0.85, 1)).scores.back();
  floor_ = std::clamp(wide.quality.rankedDivergence() - totals.back(), 0.0, kRuin);

  mixable_ = mixableAmong(firstLayers, totals, target);
  std::vector<std::vector<Option>> byGroup(groups_.size());
  for (std::size_t group = 0; group < groups_.size(); ++group) {
    for (const std::size_t index : mixable_) {
      byGroup[group].push_back(options[index][group]);
    }
  }
  frontier_.emplace(std::move(byGroup));
}

PredictedFrontier Mixtures::predictedFrontier() const {
  PredictedFrontier result{family_, candidateAt(0).format};
  for (const Option& point : frontier().points()) {
    result.points.emplace_back(bitsOf(point.bytes), floor_ + point.harm);
  }
  return result;
}

std::vector<std::size_t> Mixtures::candidatesOfLayers(
    const std::vector<std::size_t>& choices) const {
  const std::size_t commonest = std::ranges::max(
      choices, {}, [&choices](std::size_t own) { return std::ranges::count(choices, own); });
  std::vector layers(model_->layers().size(), mixable_[commonest]);
  for (std::size_t group = 0; group < groups_.size(); ++group) {
    for (const std::size_t layer : groups_[group]) {
      layers[layer] = mixable_[choices[group]];
    }
  }
  return layers;
}

RecipeScore Mixtures::candidateAt(std::size_t index) const {
  const Recipe& recipe = candidates_[index].recipe;
  RecipeScore score{recipe, &recipe.all.formatOrDefault(), family_};
  score.predicted = floor_;
  for (const std::vector<std::size_t>& group : groups_) {
    for (const std::size_t layer : group) {
      score.predicted += scores_.layers[index][layer].total();
    }
  }
  return score;
}

RecipeScore Mixtures::mixtureOf(const std::vector<std::size_t>& choices) const {
  const std::vector<std::size_t> layers = candidatesOfLayers(choices);
  RecipeScore score = candidateAt(layers.back());
  const Option total = frontier().totalOf(choices);
  score.predicted = floor_ + total.harm;
  for (std::size_t index = 0; index < layers.size(); ++index) {
    if (const Recipe& other = candidates_[layers[index]].recipe; layers[index] != layers.back()) {
      copyLayer(score.recipe, other, model_->layers()[index], model_->net().sites());
      score.recipe.calibration = other.calibration ? other.calibration : score.recipe.calibration;
      score.recipe.name = fmt::format("{} mixed to {:.3f} bits", family_, bitsOf(total.bytes));
    }
  }
  return score;
}

Sensitivity Mixtures::sensitivityOf(const std::vector<std::size_t>& choices) const {
  const std::vector<std::size_t> layers = candidatesOfLayers(choices);
  std::vector<LayerHarm> harms(layers.size());
  for (std::size_t index = 0; index < layers.size(); ++index) {
    harms[index] = scores_.layers[layers[index]][index];
  }
  return estimatedSensitivity(*model_, mixtureOf(choices).recipe, sample_, scores_.reference,
                              harms);
}

}  // namespace taper
