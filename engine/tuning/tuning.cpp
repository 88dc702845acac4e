#include "engine/tuning/tuning.h"

#include <algorithm>

#include <fmt/core.h>

#include "engine/calibration/fitting.h"
#include "engine/evaluation/evaluation.h"
#include "engine/models/layer_recipes.h"
#include "engine/present/text.h"
#include "engine/recipe/presets.h"
#include "engine/tuning/budget.h"
#include "engine/tuning/mixtures.h"
#include "engine/tuning/paper_scales.h"
#include "kernels/base/input_error.h"
#include "kernels/formats/catalog.h"

namespace taper {
namespace {

// These count thousands of tokens. A divergence needs far fewer than a change in perplexity.
constexpr std::size_t kDefaultHeldOut = 16;
constexpr std::size_t kForScales = 4;
constexpr std::size_t kForDivergence = 2;

/// A mixture, with its quality on the windows that it was checked on.
struct Choice {
  std::vector<std::size_t> choices;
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
        calibration_(newCalibration(model, job)) {
    const ModelData& data = model.data();
    heldOut_ = heldOut_.thinnedTo(settings_->windows > 0 ? settings_->windows
                                                         : data.windowsFor(kDefaultHeldOut));
    chooseWindowsToCheckOn();
    if (wasCalibratedOn(model, heldOut_, calibration_.record)) {
      throw InputError(
          "the calibration data is the data that tuning reports on; without --calibration, tuning "
          "keeps the two halves apart");
    }
    const std::size_t batch = data.isSeries() ? kForScales : data.windowsFor(kForScales);
    const bool batches =
        settings_->methods == "all" || settings_->methods.find("calibrated") != std::string::npos;
    model.requireRoom(
        {{.wholeAttention = batches, .batch = batches ? batch : 1, .streams = 2 * batch},
         fittingWorkload(model, calibration_.sample.starts.size()),
         gradientWorkload(model)});
  }

  ModelResults run(std::span<const Recipe> bases, const Job& job) {
    std::vector<std::vector<Candidate>> candidates;
    for (const Recipe& base : bases) {
      candidates.push_back(candidatesFrom(*model_, withSafeLastLayer(base, job.quiet())));
      untried_.push_back(base.name);
    }
    requireReachableBits(candidates);
    const IndexRange steps{0, bases.size()};
    for (std::size_t index = 0; index < bases.size(); ++index) {
      tuneFrom(bases[index].name, candidates[index],
               job.part(steps.shareUpTo(index), steps.shareUpTo(index + 1)));
    }
    return results_;
  }

private:
  /// GPTQ fits its own windows better than any others, so it is judged on others of the first half.
  void chooseWindowsToCheckOn() {
    Sample& fitted = calibration_.sample;
    checked_ = model_->data().windowsOf(ModelData::Part::FirstHalf);
    if (settings_->calibration.empty() && !usesGptq(*settings_)) {
      checked_ = fitted;
      return;
    }
    const std::size_t wanted = fitted.starts.size();
    if (settings_->calibration.empty() && 4 * checked_.starts.size() < 5 * wanted && wanted > 1) {
      calibration_ = calibrationOn(*model_, calibration_.data, fitted.thinnedTo(wanted * 3 / 4));
    }
    if (settings_->calibration.empty() && checked_.starts.size() > 1) {
      std::erase_if(checked_.starts, [&fitted](std::size_t start) {
        return std::ranges::binary_search(fitted.starts, start);
      });
    }
    checked_ = checked_.thinnedTo(wanted);
  }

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

  Sample fewWindows(std::size_t thousands) const {
    return checked_.thinnedTo(model_->data().windowsFor(thousands));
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
          scoreRecipes(*model_, fewWindows(1), {{alone}}, {}, job).scores.back().quality;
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

  void requireReachableBits(const std::vector<std::vector<Candidate>>& candidates) const {
    double least = kInfinity;
    for (const std::vector<Candidate>& ofBase : candidates) {
      for (const Candidate& candidate : ofBase) {
        least = std::min(least, bitsFor(*model_, withoutUnfittedSteps(candidate.recipe), layout()));
      }
    }
    if (settings_->bits > 0 && least > settings_->bits) {
      throw InputError(fmt::format(
          "no recipe has at most {} bits per weight: with its scales, the smallest has {:.4f}",
          settings_->bits, least));
    }
  }

  std::vector<Candidate> fitted(std::vector<Candidate> candidates, const Job& job) const {
    std::vector<Recipe> recipes(candidates.size());
    std::ranges::transform(candidates, recipes.begin(), &Candidate::recipe);
    recipes = fittedRecipes(*model_, std::move(recipes), calibration_, job.part(0, 0.7));
    const Sample forScales = (settings_->calibration.empty() ? calibration_.sample : checked_)
                                 .thinnedTo(model_->data().windowsFor(kForScales));
    for (std::size_t index = 0; index < candidates.size(); ++index) {
      Candidate& own = candidates[index];
      own.recipe = own.takesPaperScales
                       ? calibrated(*model_, recipes[index], forScales, job.quiet())
                       : recipes[index];
    }
    return candidates;
  }

  Choice checked(const Mixtures& mixtures, const std::vector<std::size_t>& choices,
                 const Sample& sample, const Job& job) {
    ModelResults results = scoreRecipes(*model_, sample, {mixtures.mixtureOf(choices)}, {}, job);
    const RecipeScore& score = results.scores.back();
    const bool passes = settings_->bits > 0 ? mixtures.frontier().totalOf(choices).bytes <=
                                                  mixtures.bytesOf(settings_->bits)
                                            : shareOfBudget(score.quality, budget_) <= 1;
    const Choice choice{choices, score, passes};
    if (!best_ || rankOf(choice) < rankOf(*best_)) {
      best_ = choice;
      bestLayers_ = mixtures.sensitivityOf(choices);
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
    IndexRange open{0, mixtures.frontier().points().size()};
    const Quality& reference = mixtures.reference();
    double allowed = 0.8 * budget_ * (reference.forecasts() ? reference.referenceLoss : 1);
    std::optional<Choice> found;
    for (std::size_t trial = 0; !open.empty() && trial < trials.end; ++trial) {
      const bool isLastResort = trial == kMostTrials;
      std::size_t point = open.begin;
      while (point + 1 < open.end && (isLastResort || mixtures.predictedAt(point) > allowed)) {
        ++point;
      }
      const Choice choice = checked(mixtures, mixtures.frontier().choicesAt(point), checked_,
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
    const auto add = [&wanted](const RecipeScore& score) {
      const auto nameOf = [](const RecipeScore& own) { return own.recipe.name; };
      if (std::ranges::count(wanted, score.recipe.name, nameOf) == 0) {
        wanted.push_back(score);
      }
    };
    add(mixtures.mixtureOf(choice.choices));
    for (std::size_t index = 0; index < mixtures.candidates().size(); ++index) {
      if (mixtures.candidates()[index].isReported) {
        add(mixtures.candidateAt(index));
      }
    }
    const double bits = wanted.front().format->bits;
    for (const double share : {0.8, 1.0875, 1.3}) {
      add(mixtures.mixtureOf(mixtures.frontier().choicesWithin(mixtures.bytesOf(share * bits))));
    }
    return wanted;
  }

  void tuneFrom(const std::string& name, const std::vector<Candidate>& candidates, const Job& job) {
    announce(name + ": fitting steps");
    std::vector<Candidate> ready = fitted(candidates, job.part(0, 0.3));
    announce(name + ": scoring layers");
    const Mixtures mixtures(*model_, std::move(ready), fewWindows(kForDivergence), name,
                            job.part(0.3, 0.4));
    frontiers_.push_back(mixtures.predictedFrontier());
    std::erase(untried_, name);
    announce(name + ": mixing precisions");
    const Choice choice =
        settings_->bits > 0
            ? checked(mixtures,
                      mixtures.frontier().choicesWithin(mixtures.bytesOf(settings_->bits)),
                      fewWindows(kForDivergence), job.part(0.4, 0.5))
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
  CalibrationSet calibration_;
  Sample checked_;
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
