#include "engine/tuning/harm_map.h"

#include <algorithm>
#include <numeric>

#include <fmt/format.h>

#include "engine/calibration/fitting.h"
#include "engine/evaluation/evaluation.h"
#include "engine/models/layer_recipes.h"
#include "engine/tuning/candidate_fitter.h"
#include "kernels/base/input_error.h"
#include "kernels/formats/catalog.h"

namespace taper {
namespace {

/// A family starts with the recipe as it is or, if the target cannot run that, with the nearest.
CandidateFamily mapFamilyOf(LoadedModel& model, const Recipe& recipe, MapDepth depth) {
  ModelSettings settings = model.settings();
  settings.methods = "scaled,channel";
  CandidateFamily family = familyOf(model, recipe, settings);
  Candidate own = family.candidates.front();
  if (depth == MapDepth::Glance) {
    family.candidates.erase(family.candidates.begin(), family.candidates.end() - 1);
  } else if (depth == MapDepth::Steps) {
    family = familyOf(model, recipe, model.settings());
  }
  const auto isSame = [&own](Recipe other) {
    other.name = own.recipe.name;
    return other == own.recipe;
  };
  std::erase_if(family.candidates, [&](const Candidate& other) { return isSame(other.recipe); });
  if (isSame(recipe)) {
    own.recipe.name = own.method = recipe.name;
  }
  family.candidates.insert(family.candidates.begin(), own);
  return family;
}

std::vector<CandidateFamily> mapFamiliesOf(LoadedModel& model, std::vector<Recipe> recipes,
                                           MapDepth depth) {
  std::erase_if(recipes, [](const Recipe& own) { return own.all.formatOrDefault().bits >= 16; });
  if (recipes.empty()) {
    throw InputError("choose a recipe of fewer than 16 bits to map");
  }
  std::vector families{mapFamilyOf(model, recipes.front(), depth)};
  for (std::size_t index = 1; index < recipes.size() && depth != MapDepth::Glance; ++index) {
    try {
      families.push_back(mapFamilyOf(model, recipes[index], depth));
    } catch (const InputError& error) {
      model.addNote(fmt::format("The map leaves out {}: {}.", recipes[index].name, error.what()));
    }
  }
  return families;
}

/// Returns the windows that the fitted families are to be scored on.
Sample fitFamilies(LoadedModel& model, std::vector<CandidateFamily>& families, MapDepth depth,
                   const Job& job) {
  if (depth == MapDepth::Steps) {
    const CandidateFitter fitter(model, job.quiet());
    families = fitter.fitted(std::move(families), job);
    return fitter.checked(2);
  }
  std::vector<Recipe> recipes;
  for (const CandidateFamily& family : families) {
    std::ranges::transform(family.candidates, std::back_inserter(recipes), &Candidate::recipe);
  }
  recipes = fittedRecipes(model, std::move(recipes), job.quiet());
  auto next = recipes.begin();
  for (CandidateFamily& family : families) {
    for (Candidate& candidate : family.candidates) {
      candidate.recipe = *next++;
    }
  }
  // A mixture is chosen among the scores, so on few tokens it would fit their noise.
  const std::size_t tokens =
      model.settings().sensitivityTokens * (depth == MapDepth::Glance ? 1 : 4);
  return model.data().excerptOf(heldOutWindows(model, recipes), tokens);
}

/// No mixture changes the last layer, so where it would use up the budget in BF16, as GPT-2's does,
/// it is widened as tuning widens it. Recipes that are changed so take another name.
void widenCostlyLastLayer(LayerScores& scores, LoadedModel& model) {
  const LayerEntry& last = model.layers().back();
  const Format& wider = formatNamed(last.tied ? "fp32" : "fp16");
  for (ScoredFamily& family : scores.families) {
    const ScoredCandidate& first = scores.candidates[family.candidates.begin];
    Quality alone = scores.reference;
    alone.divergence = first.layers.back().total();
    if (last.kind != SiteKind::HighPrecision ||
        alone.expectedCost() <= model.settings().budget / 1000 ||
        quantizationAt(first.recipe, model.site(last.weightSite)).format->name != "bf16") {
      continue;
    }
    family.floor = std::max(family.floor - alone.divergence, 0.0);
    for (ScoredCandidate& candidate :
         std::span(scores.candidates).subspan(family.candidates.begin, family.candidates.size())) {
      widen(candidate.recipe, last.name, wider);
      candidate.recipe.name += ", wide head";
      candidate.layers.back() = {};
    }
    model.addNote(
        fmt::format("{} runs in {}, since in BF16 it alone takes over a tenth of the budget.",
                    last.name, wider.label));
  }
}

LayerHarm& operator+=(LayerHarm& sum, const LayerHarm& more) {
  return sum = {sum.weights + more.weights, sum.input + more.input,
                sum.weightNoise + more.weightNoise, sum.inputNoise + more.inputNoise};
}

}  // namespace

HarmMap::HarmMap(LayerScores scores, ModelResults about, std::size_t otherBytes)
    : scores_(std::move(scores)),
      about_(std::move(about)),
      otherBytes_(otherBytes),
      grid_(scores_.names),
      parts_(grid_.size()),
      energies_(grid_.size()) {
  std::vector<std::optional<std::size_t>> groupOf(scores_.names.size());
  for (std::size_t group = 0; group < scores_.groups.size(); ++group) {
    for (const std::size_t layer : scores_.groups[group]) {
      groupOf[layer] = group;
    }
  }
  for (std::size_t cell = 0; cell < grid_.size(); ++cell) {
    std::vector<Part>& parts = parts_[cell];
    for (const std::size_t layer : grid_.membersOf(cell)) {
      auto part = std::ranges::find(parts, groupOf[layer], &Part::group);
      if (part == parts.end()) {
        part =
            parts.insert(part, {groupOf[layer], std::vector<LayerHarm>(scores_.candidates.size())});
      }
      for (std::size_t index = 0; index < part->harms.size(); ++index) {
        part->harms[index] += scores_.candidates[index].layers[layer];
      }
      energies_[cell].weights += scores_.energies[layer].weights;
      energies_[cell].input += scores_.energies[layer].input;
    }
  }
  for (std::size_t family = 0; family < scores_.families.size(); ++family) {
    frontiers_.push_back(Mixtures(scores_, family).predictedFrontier());
  }
  for (const ScoredCandidate& candidate : scores_.candidates) {
    bits_.push_back(scores_.bitsOf(
        std::transform_reduce(candidate.groups.begin(), candidate.groups.end(), std::size_t{0},
                              std::plus(), std::mem_fn(&Option::bytes))));
  }
}

std::optional<std::size_t> HarmMap::familyNamed(const std::string& name) const {
  const auto found = std::ranges::find(scores_.families, name, &ScoredFamily::name);
  return found != scores_.families.end() ? std::optional(found - scores_.families.begin())
                                         : std::nullopt;
}

std::optional<std::size_t> HarmMap::candidateNamed(const std::string& name) const {
  const auto found = std::ranges::find_if(
      scores_.candidates, [&name](const Candidate& own) { return own.recipe.name == name; });
  return found != scores_.candidates.end() ? std::optional(found - scores_.candidates.begin())
                                           : std::nullopt;
}

// Another family's layers in BF16, or with narrower weights, add nothing to the family's own.
bool HarmMap::isOffered(std::size_t candidate, std::size_t family) const {
  const ScoredCandidate& own = scores_.candidates[candidate];
  return own.family == family ||
         (own.isReported && own.mixesWith[scores_.families[family].candidates.begin]);
}

MixResult HarmMap::mix(const MixRequest& request) const {
  const std::size_t family = familyNamed(request.family).value_or(0);
  FixedChoices fixed;
  for (const auto& [group, name] : request.painted) {
    if (const std::optional<std::size_t> candidate = candidateNamed(name);
        candidate && isOffered(*candidate, family) && group < scores_.groups.size()) {
      fixed[group] = *candidate;
    }
  }
  const Mixtures mixtures(scores_, family, fixed);
  return {request.bits ? mixtures.within(*request.bits)
                       : mixtures.uniform(scores_.families[family].candidates.begin),
          mixtures.predictedFrontier()};
}

std::size_t HarmMap::candidateAt(std::size_t cell, const Mixture& mixture) const {
  const std::optional<std::size_t> group = parts_[cell].at(0).group;
  return group ? mixture.choices[*group] : scores_.families[mixture.family].candidates.begin;
}

LayerHarm HarmMap::harmAt(std::size_t cell, const Mixture& mixture) const {
  LayerHarm sum;
  for (const Part& part : parts_[cell]) {
    sum += part.harms[part.group ? mixture.choices[*part.group]
                                 : scores_.families[mixture.family].candidates.begin];
  }
  return sum;
}

std::size_t HarmMap::worstCell(const Mixture& mixture) const {
  const auto harmOf = [&](std::size_t cell) {
    return parts_[cell].empty() ? -1 : harmAt(cell, mixture).total();
  };
  std::size_t worst = 0;
  for (std::size_t cell = 1; cell < grid_.size(); ++cell) {
    worst = harmOf(cell) > harmOf(worst) ? cell : worst;
  }
  return worst;
}

std::size_t HarmMap::worstLayerAt(std::size_t cell, const Mixture& mixture) const {
  const std::vector<LayerHarm>& harms = scores_.candidates[candidateAt(cell, mixture)].layers;
  return std::ranges::max(grid_.membersOf(cell), {},
                          [&harms](std::size_t layer) { return harms[layer].total(); });
}

std::vector<Mixture> HarmMap::withRivals(const MixRequest& request,
                                         const std::vector<std::string>& rivals) const {
  const Mixture own = mix(request).mixture;
  // Paint may have made the mixture larger than was asked for.
  const std::optional<double> bits =
      request.painted.empty() ? request.bits : std::max(request.bits.value_or(0), bitsOf(own));
  std::vector mixtures{own};
  for (const std::string& name : rivals) {
    if (familyNamed(name).value_or(own.family) != own.family) {
      mixtures.push_back(mix({name, bits}).mixture);
    }
  }
  return mixtures;
}

HarmMap mapHarm(LoadedModel& model, std::vector<Recipe> recipes, MapDepth depth, const Job& job) {
  checkTuning(model.settings());
  std::vector<CandidateFamily> families = mapFamiliesOf(model, std::move(recipes), depth);
  const double start = depth == MapDepth::Steps ? 0.7 : 0;
  const double end = depth == MapDepth::Glance ? 1 : 0.9;
  const Sample sample = fitFamilies(model, families, depth, job.part(0, start));
  LayerScores scores = scoreLayers(model, families, sample, job.part(start, end));
  widenCostlyLastLayer(scores, model);
  if (depth != MapDepth::Glance) {
    measureFloors(scores, model, sample, job.part(end, 1));
  }
  const ModelSize size = sizeUnder(model, scores.candidates.front().recipe);
  const std::size_t otherBytes =
      size.bytes - std::min(size.bytes, scores.bytesOf(size.bitsPerWeight));
  return {std::move(scores), emptyResults(model), otherBytes};
}

}  // namespace taper
