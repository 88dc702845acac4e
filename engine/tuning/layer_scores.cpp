#include "engine/tuning/layer_scores.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "engine/evaluation/evaluation.h"
#include "engine/export/target.h"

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

/// Sums each candidate's harms and bytes by group, and finds which candidates can share a model.
void sumByGroup(LayerScores& scores, LoadedModel& model) {
  const ExportTarget& target = exportTargetNamed(model.settings().target);
  std::vector<LayerScheme> firstLayers;
  for (ScoredCandidate& candidate : scores.candidates) {
    const ModelScheme scheme = schemeOf(model, candidate.recipe);
    firstLayers.push_back(scheme.layers[scores.groups.front().front()]);
    for (const std::vector<std::size_t>& group : scores.groups) {
      Option& option = candidate.groups.emplace_back();
      for (const std::size_t layer : group) {
        option.bytes += bytesFor(scheme.layers[layer], target.storesCodes ? target : taperTarget());
        option.harm += std::min(candidate.layers[layer].total(), kRuin);
      }
    }
  }
  for (std::size_t index = 0; index < firstLayers.size(); ++index) {
    for (const LayerScheme& other : firstLayers) {
      scores.candidates[index].mixesWith.push_back(target.mixes == nullptr ||
                                                   target.mixes(firstLayers[index], other));
    }
  }
}

}  // namespace

double ScoredCandidate::harmOfGroups() const {
  return std::transform_reduce(groups.begin(), groups.end(), 0.0, std::plus(),
                               std::mem_fn(&Option::harm));
}

LayerScores scoreLayers(LoadedModel& model, const std::vector<CandidateFamily>& families,
                        const Sample& sample, const Job& job) {
  LayerScores scores;
  std::vector<Recipe> recipes;
  for (const CandidateFamily& family : families) {
    for (const Candidate& candidate : family.candidates) {
      scores.candidates.push_back({candidate, scores.families.size()});
      recipes.push_back(candidate.recipe);
    }
    scores.families.push_back(
        {family.name, {recipes.size() - family.candidates.size(), recipes.size()}});
  }

  GradientScores gradients = scoreByGradients(model, sample, recipes, job);
  scores.sample = model.data().textOf(sample);
  scores.reference = gradients.reference;
  scores.energies = std::move(gradients.energies);
  scores.groups = fusedGroupsOf(model);
  for (std::size_t index = 0; index < recipes.size(); ++index) {
    scores.candidates[index].layers = std::move(gradients.layers[index]);
  }
  for (std::size_t index = 0; index < model.layers().size(); ++index) {
    const LayerEntry& layer = model.layers()[index];
    scores.names.push_back(layer.name);
    scores.sites.push_back({model.site(layer.weightSite), model.site(layer.inputSite)});
    if (layer.kind != SiteKind::HighPrecision) {
      scores.weights += static_cast<double>(layer.weight->extents.count());
      continue;
    }
    for (ScoredFamily& family : scores.families) {
      family.floor +=
          std::min(scores.candidates[family.candidates.begin].layers[index].total(), kRuin);
    }
  }
  sumByGroup(scores, model);
  return scores;
}

void measureFloors(LayerScores& scores, LoadedModel& model, const Sample& sample, const Job& job) {
  std::vector<RecipeScore> wide;
  wide.reserve(scores.families.size());
  for (const ScoredFamily& family : scores.families) {
    wide.push_back({scores.candidates[family.candidates.end - 1].recipe});
  }
  const ModelResults results = scoreRecipes(model, sample, wide, {}, job);
  for (std::size_t index = 0; index < wide.size(); ++index) {
    ScoredFamily& family = scores.families[index];
    const double ofGroups = scores.candidates[family.candidates.end - 1].harmOfGroups();
    family.floor =
        std::clamp(results.scores[index + 1].quality.rankedDivergence() - ofGroups, 0.0, kRuin);
  }
}

}  // namespace taper
