#include "engine/tuning/precision_search.h"

#include <bit>
#include <cmath>

#include <fmt/core.h>

#include "engine/evaluation/sensitivity.h"
#include "engine/models/layer_recipes.h"
#include "kernels/formats/catalog.h"

namespace taper {
namespace {

/// Treats a missing standard error as zero, since a forecast has none.
double orZero(double error) {
  return std::isnan(error) ? 0 : error;
}

/// Without labels there is no cost, and the divergence alone decides.
double costOrZero(const Quality& quality) {
  return quality.hasLabels() ? quality.cost() : 0;
}

/// A sequence of recipes in which rung n gives the first n layers another format.
struct Ladder {
  Recipe start;
  const Format* format = nullptr;
  std::vector<std::string> layers;

  bool widens() const { return format->bits >= 16; }

  Recipe rung(std::size_t count) const {
    Recipe recipe = start;
    // The starting recipe's scaling suits only its own format, so the new format gets its own.
    Settings narrowed{.format = format};
    if (!format->isBlockFormat()) {
      narrowed.scaling = Scaling{Scaling::Kind::Channel};
    }
    for (const std::string& layer : std::span(layers).first(count)) {
      widens() ? widen(recipe, layer, *format)
               : setForTensor(recipe, layer, Role::Weight, narrowed);
    }
    recipe.name += count > 0 ? fmt::format(", {} in {}", count, format->label) : "";
    return recipe;
  }
};

/// Names all layers except the last, sorted by their harm per weight.
std::vector<std::string> layersByHarm(const LoadedModel& model, const Sensitivity& sensitivity,
                                      bool worstFirst) {
  std::vector<std::pair<double, std::string>> harms;
  for (std::size_t index = 0; index < model.layers().size(); ++index) {
    if (const LayerEntry& layer = model.layers()[index]; layer.kind != SiteKind::HighPrecision) {
      const double harm = sensitivity.layers[index].alone.rankedDivergence() /
                          static_cast<double>(layer.weight->extents.count());
      harms.emplace_back((worstFirst ? -1 : 1) * harm, layer.name);
    }
  }
  std::ranges::sort(harms);
  std::vector<std::string> names(harms.size());
  std::ranges::transform(harms, names.begin(), [](const auto& entry) { return entry.second; });
  return names;
}

/// Returns how many layers can be narrowed at most, given that their divergences roughly add up.
std::size_t affordableCount(const Ladder& ladder, const Sensitivity& sensitivity, double budget) {
  std::size_t count = 0;
  for (const std::string& name : ladder.layers) {
    budget -=
        std::ranges::find(sensitivity.layers, name, &LayerSensitivity::name)->alone.expectedCost();
    count += budget >= 0 ? 1 : 0;
  }
  return count;
}

/// Starts from rung 0, which `result` holds. When widening, it finds the first rung within the
/// budget, and when narrowing, the last.
void bisect(const Ladder& ladder, const BudgetJudge& judge, SearchResult& result, const Job& job) {
  std::size_t near = 0;  // This rung is on the same side of the budget as rung 0.
  std::size_t far = ladder.layers.size() + 1;
  const IndexRange trials{0, std::bit_width(far)};
  for (std::size_t trial = 0; near + 1 < far; ++trial) {
    const std::size_t middle = (near + far) / 2;
    const Recipe recipe = ladder.rung(middle);
    const Quality quality =
        judge.measure(recipe, job.part(trials.shareUpTo(trial), trials.shareUpTo(trial + 1)));
    const bool allowed = judge.allows(quality);
    (allowed == ladder.widens() ? far : near) = middle;
    if (allowed || !result.meetsBudget) {
      result.recipe = recipe;
      result.quality = quality;
      result.meetsBudget = allowed;
    }
  }
}

}  // namespace

BudgetJudge::BudgetJudge(LoadedModel& model, const Sample& sample, double budget, const Job& job)
    : model_(&model), sample_(sample), budget_(budget) {
  const std::vector<Sample> passes = model.data().passesOf(sample);
  model.useReference();
  for (const Sample& pass : passes) {
    referenceStreams_.push_back(
        model.runStages({0, model.network().stageCount() - 1}, model.batchOf(pass), {}, job));
    job.report(IndexRange{0, passes.size()}.shareUpTo(referenceStreams_.size()));
  }
}

Quality BudgetJudge::measure(const Recipe& recipe, const Job& job) const {
  Compute& compute = model_->compute();
  const std::size_t stages = model_->network().stageCount();
  const std::vector<Sample> passes = model_->data().passesOf(sample_);
  QualitySums tally(model_->data());
  for (std::size_t pass = 0; pass < passes.size(); ++pass) {
    const Batch batch = model_->batchOf(passes[pass]);
    model_->useReference();
    const Array reference = model_->runStages({stages - 1, stages}, batch,
                                              model_->copyOf(referenceStreams_[pass]), job);
    model_->use(recipe);
    tally.add(scoreOutputs(compute, model_->data().task, batch, model_->run(batch, job), reference),
              scoreOutputs(compute, model_->data().task, batch, reference));
    job.report(IndexRange{0, passes.size()}.shareUpTo(pass + 1));
  }
  return tally.quality();
}

bool BudgetJudge::allows(const Quality& quality) const {
  // Two halves of one text can differ in KL by a tenth, beyond what their tokens' scatter shows.
  constexpr double kDivergenceShare = 0.9;
  return costOrZero(quality) + orZero(quality.costError) <= budget_ &&
         quality.expectedCost() + 2 * orZero(quality.divergenceError) <= kDivergenceShare * budget_;
}

bool keepsBudget(const Quality& heldOut, double budget) {
  return costOrZero(heldOut) - orZero(heldOut.costError) <= budget &&
         heldOut.expectedCost() <= budget;
}

void searchPrecision(LoadedModel& model, SearchResult& result, const Format* narrower,
                     const BudgetJudge& judge, const Job& job) {
  const Recipe start = result.recipe;
  const bool narrows = result.meetsBudget && narrower != nullptr &&
                       narrower->bits < start.all.formatOrDefault().bits;
  Ladder ladder{start, narrows ? narrower : &formatNamed("bf16")};

  // The layers are tried in the narrower of the ladder's two formats.
  for (const LayerEntry& layer : model.layers()) {
    if (layer.kind != SiteKind::HighPrecision) {
      ladder.layers.push_back(layer.name);
    }
  }
  result.sensitivity = measureSensitivity(model, ladder.rung(narrows ? ladder.layers.size() : 0),
                                          judge.sample(), LayerTrials::Alone, {}, job.part(0, 0.5));
  result.sensitivity->recipe =
      narrows ? start.name + " with " + narrower->label + " weights" : start.name;
  ladder.layers = layersByHarm(model, *result.sensitivity, ladder.widens());
  for (const std::size_t parts : {10, 3}) {
    result.others.push_back(ladder.rung(ladder.layers.size() / parts));
  }
  if (narrows) {
    ladder.layers.resize(affordableCount(ladder, *result.sensitivity, judge.budget()));
  }
  if (narrows || !result.meetsBudget) {
    bisect(ladder, judge, result, job.part(0.5, 1));
  }
}

}  // namespace taper
