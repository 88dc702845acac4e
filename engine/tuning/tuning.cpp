#include "engine/tuning/tuning.h"

#include <algorithm>

#include <fmt/core.h>

#include "engine/evaluation/evaluation.h"
#include "engine/models/layer_recipes.h"
#include "engine/present/text.h"
#include "engine/recipe/presets.h"
#include "engine/tuning/budget.h"
#include "engine/tuning/candidate_fitter.h"
#include "engine/tuning/mixtures.h"
#include "kernels/base/input_error.h"
#include "kernels/formats/catalog.h"

namespace taper {
namespace {

// These count thousands of tokens. A divergence needs far fewer than a change in perplexity.
constexpr std::size_t kDefaultHeldOut = 16;
constexpr std::size_t kForDivergence = 2;

/// A mixture, with its quality on the windows that it was checked on.
struct Choice {
  Mixture mixture;
  RecipeScore score;
  bool passes = false;
};

class Tuner {
public:
  Tuner(LoadedModel& model, const OnStep& onStep, const OnResults& onResults, const Job& job)
      : model_(&model),
        settings_(&model.settings()),
        onStep_(onStep),
        onResults_(onResults),
        budget_(model.settings().budget / 100.0),
        heldOut_(model.data().windowsOf(ModelData::Part::SecondHalf)),
        fitter_(model, job) {
    const ModelData& data = model.data();
    heldOut_ = heldOut_.thinnedTo(settings_->windows > 0 ? settings_->windows
                                                         : data.windowsFor(kDefaultHeldOut));
    if (wasCalibratedOn(model, heldOut_, fitter_.record())) {
      throw InputError(
          "the calibration data is the data that tuning reports on; without --calibration, tuning "
          "keeps the two halves apart");
    }
  }

  ModelResults run(std::span<const Recipe> bases, const Job& job) {
    std::vector<CandidateFamily> families;
    for (const Recipe& base : bases) {
      families.push_back(familyOf(*model_, withSafeLastLayer(base, job.quiet()), *settings_));
      untried_.push_back(base.name);
    }
    requireReachableBits(families);
    const IndexRange steps{0, bases.size()};
    for (std::size_t index = 0; index < bases.size(); ++index) {
      tuneFrom(families[index], job.part(steps.shareUpTo(index), steps.shareUpTo(index + 1)));
    }
    return results_;
  }

private:
  /// Returns the target whose tensors the bits count.
  const ExportTarget& layout() const {
    const ExportTarget& target = exportTargetNamed(settings_->target);
    return target.storesCodes ? target : taperTarget();
  }

  void announce(const std::string& step) const {
    if (onStep_) {
      onStep_(step);
    }
  }

  /// Widens the last layer if it costs too much in BF16, where GPT-2's alone would use up the
  /// default budget. FP16 is no larger, and tied weights are stored in the embedding anyway.
  Recipe withSafeLastLayer(Recipe recipe, const Job& job) {
    const LayerEntry& last = model_->layers().back();
    if (quantizationAt(recipe, model_->site(last.weightSite)).format->name != "bf16") {
      return recipe;
    }
    const Format& wider = formatNamed(last.tied ? "fp32" : "fp16");
    if (!widensLast_) {
      const Recipe alone = withOnly(withoutUnfittedSteps(recipe), last, model_->net().sites());
      const Quality quality =
          scoreRecipes(*model_, fitter_.checked(1), {{alone}}, {}, job).scores.back().quality;
      widensLast_ = quality.expectedCost() > budget_ / 10;
      if (*widensLast_) {
        model_->addNote(
            fmt::format("{} runs in {}, since in BF16 it alone takes over a tenth of the budget.",
                        last.name, wider.label));
      }
    }
    if (*widensLast_) {
      widen(recipe, last.name, wider);
    }
    return recipe;
  }

  void requireReachableBits(const std::vector<CandidateFamily>& families) const {
    double least = kInfinity;
    for (const CandidateFamily& family : families) {
      for (const Candidate& candidate : family.candidates) {
        least = std::min(least, bitsFor(*model_, withoutUnfittedSteps(candidate.recipe), layout()));
      }
    }
    if (settings_->bits > 0 && least > settings_->bits) {
      throw InputError(fmt::format(
          "no recipe has at most {} bits per weight: with its scales, the smallest has {:.4f}",
          settings_->bits, least));
    }
  }

  Choice checked(const LayerScores& scores, const Mixture& mixture, const Sample& sample,
                 const Job& job) {
    ModelResults results = scoreRecipes(*model_, sample, {recipeScoreOf(scores, mixture)}, {}, job);
    const RecipeScore& score = results.scores.back();
    const bool passes = settings_->bits > 0 ? mixture.bytes <= scores.bytesOf(settings_->bits)
                                            : shareOfBudget(score.quality, budget_) <= 1;
    const Choice choice{mixture, score, passes};
    if (!best_ || rankOf(choice) < rankOf(*best_)) {
      best_ = choice;
      bestLayers_ = sensitivityOf(scores, mixture);
      checkedText_ = results.sample;
      // If tuning is cancelled now, this is what it has found.
      results.sample += " of the first half";
      publish(results, false);
    }
    return choice;
  }

  /// Within the bits, the closest is best. Within the budget, it is the smallest.
  std::tuple<bool, std::size_t, double> rankOf(const Choice& choice) const {
    return {!choice.passes, choice.passes && settings_->bits == 0 ? choice.score.size.bytes : 0,
            choice.score.quality.rankedDivergence()};
  }

  /// Measures the smallest mixture that is predicted to pass, and corrects the prediction by what
  /// it finds, until a mixture passes with little to spare.
  Choice searchBudget(const Mixtures& mixtures, const Job& job) {
    constexpr std::size_t kMostTrials = 5;
    constexpr double kAim = 0.95;
    const IndexRange trials{0, kMostTrials + 1};
    IndexRange open{0, mixtures.size()};
    const Quality& reference = mixtures.scores().reference;
    double allowed = 0.8 * budget_ * (reference.forecasts() ? reference.referenceLoss : 1);
    std::optional<Choice> found;
    for (std::size_t trial = 0; !open.empty() && trial < trials.end; ++trial) {
      const bool isLastResort = trial == kMostTrials;
      std::size_t point = open.begin;
      while (point + 1 < open.end && (isLastResort || mixtures.predictedAt(point) > allowed)) {
        ++point;
      }
      const Choice choice = checked(mixtures.scores(), mixtures.at(point), fitter_.checked(),
                                    job.part(trials.shareUpTo(trial), trials.shareUpTo(trial + 1)));
      found = !found || rankOf(choice) < rankOf(*found) ? choice : found;
      const double share = shareOfBudget(choice.score.quality, budget_);
      allowed = mixtures.predictedAt(point) * kAim / share;
      (choice.passes ? open.end : open.begin) = choice.passes ? point : point + 1;
      if ((choice.passes && share > 0.85) || (found->passes && trial + 1 == kMostTrials)) {
        break;
      }
    }
    return *found;
  }

  /// Returns the chosen mixture, the candidates, and mixtures along the frontier.
  std::vector<RecipeScore> worthReporting(const Mixtures& mixtures, const Choice& choice) const {
    std::vector<RecipeScore> wanted;
    const LayerScores& scores = mixtures.scores();
    const auto add = [&](const Mixture& mixture) {
      const RecipeScore score = recipeScoreOf(scores, mixture);
      const auto nameOf = [](const RecipeScore& own) { return own.recipe.name; };
      if (std::ranges::count(wanted, score.recipe.name, nameOf) == 0) {
        wanted.push_back(score);
      }
    };
    add(choice.mixture);
    for (std::size_t index = 0; index < scores.candidates.size(); ++index) {
      if (scores.candidates[index].isReported) {
        add(mixtures.uniform(index));
      }
    }
    const double bits = wanted.front().format->bits;
    for (const double share : {0.8, 1.0875, 1.3}) {
      add(mixtures.within(share * bits));
    }
    return wanted;
  }

  void tuneFrom(const CandidateFamily& family, const Job& job) {
    const std::string& name = family.name;
    announce(name + ": fitting steps");
    const std::vector<CandidateFamily> ready = fitter_.fitted({family}, job.part(0, 0.3));
    announce(name + ": scoring layers");
    const Sample few = fitter_.checked(kForDivergence);
    LayerScores scores = scoreLayers(*model_, ready, few, job.part(0.3, 0.385));
    measureFloors(scores, *model_, few, job.part(0.385, 0.4));
    const Mixtures mixtures(scores, 0);
    frontiers_.push_back(mixtures.predictedFrontier());
    std::erase(untried_, name);
    announce(name + ": mixing precisions");
    const Choice choice = settings_->bits > 0 ? checked(scores, mixtures.within(settings_->bits),
                                                        few, job.part(0.4, 0.5))
                                              : searchBudget(mixtures, job.part(0.4, 0.6));

    announce(name + ": measuring on the second half");
    std::vector<RecipeScore> wanted = worthReporting(mixtures, choice);
    if (results_.scores.empty()) {
      const Recipe bf16 = withSafeLastLayer(recipeNamed("bf16"), job.quiet());
      wanted.insert(wanted.begin(), {bf16, *bf16.all.format, bf16.name});
    }
    // Partial scores are held back, since they cover fewer windows than the earlier ones.
    const auto onScores = [&](const ModelResults& more) {
      if (results_.scores.empty() || more.windows == results_.windows) {
        publish(withEarlierScores(more), true);
      }
    };
    results_ = publish(
        withEarlierScores(scoreRecipes(*model_, heldOut_, wanted, onScores, job.part(0.6, 1))),
        true);
  }

  ModelResults withEarlierScores(ModelResults more) const {
    if (!results_.scores.empty()) {
      more.scores.insert(more.scores.begin() + 1, results_.scores.begin() + 1,
                         results_.scores.end());
    }
    for (const std::string& note : results_.notes) {
      addOnce(more.notes, note);
    }
    more.sample =
        fmt::format("{}, from {} {} on", more.sample, more.forecasts() ? "row" : more.rowNoun(),
                    heldOut_.starts.front() + (more.forecasts() ? more.context : 0));
    return more;
  }

  /// Adds the verdict to results that have the best recipe, and passes them on.
  ModelResults publish(ModelResults results, bool isHeldOut) const {
    const auto found = std::ranges::find(results.scores, best_->score.recipe, &RecipeScore::recipe);
    const bool holds = settings_->bits > 0 || keepsBudget(found->quality, budget_);
    for (RecipeScore& score : std::span(results.scores).subspan(1)) {
      if (&layout() != &taperTarget()) {
        score.size.bitsPerWeight = bitsFor(*model_, score.recipe, layout());
      }
    }
    results.sensitivity = bestLayers_;
    results.tuning = {.score = static_cast<std::size_t>(found - results.scores.begin()),
                      .budget = budget_,
                      .sample = checkedText_,
                      .calibration = best_->score.quality,
                      .meetsBudget = best_->passes && holds,
                      .wasFound = best_->passes,
                      .untried = untried_,
                      .bits = settings_->bits,
                      .frontiers = frontiers_,
                      .isHeldOut = isHeldOut};
    if (onResults_) {
      onResults_(results);
    }
    return results;
  }

  LoadedModel* model_;
  const ModelSettings* settings_;
  OnStep onStep_;
  OnResults onResults_;
  double budget_;
  Sample heldOut_;
  CandidateFitter fitter_;
  std::optional<bool> widensLast_;

  std::vector<std::string> untried_;
  std::vector<PredictedFrontier> frontiers_;
  std::optional<Choice> best_;
  Sensitivity bestLayers_;
  std::string checkedText_;
  ModelResults results_;
};

}  // namespace

ModelResults tune(LoadedModel& model, const std::vector<Recipe>& recipes, const OnStep& onStep,
                  const OnResults& onResults, const Job& job) {
  checkTuning(model.settings());
  std::vector<Recipe> bases = recipes;
  std::erase_if(bases,
                [](const Recipe& recipe) { return recipe.all.formatOrDefault().bits >= 16; });
  if (bases.empty()) {
    throw InputError("choose a recipe of fewer than 16 bits to tune");
  }
  for (Recipe& base : bases) {
    base.calibration.reset();
  }
  return Tuner(model, onStep, onResults, job.quiet()).run(bases, job);
}

}  // namespace taper
