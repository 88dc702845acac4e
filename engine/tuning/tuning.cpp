#include "engine/tuning/tuning.h"

#include <algorithm>

#include <fmt/core.h>

#include "engine/evaluation/evaluation.h"
#include "engine/evaluation/sensitivity.h"
#include "engine/models/layer_recipes.h"
#include "engine/present/text.h"
#include "engine/recipe/presets.h"
#include "engine/recipe/recipe_choices.h"
#include "engine/tuning/calibration.h"
#include "engine/tuning/precision_search.h"
#include "engine/tuning/smoothing.h"
#include "kernels/base/input_error.h"
#include "kernels/formats/catalog.h"

namespace taper {
namespace {

struct ScalingMethod {
  std::string_view name;
  const char* scaling;  ///< Null keeps the recipe's own scaling.
  bool smooths;
  bool calibrates;
};

constexpr std::array<ScalingMethod, 6> kScalingMethods{
    {{"cast", "none", false, false},
     {"scaled", nullptr, false, false},
     {"channel", "channel", false, false},
     {"calibrated", nullptr, false, true},
     {"smooth-calibrated", nullptr, true, true},
     {"smooth-channel", "channel", true, false}}};

// These count thousands of tokens. A divergence needs far fewer than a change in perplexity.
constexpr std::size_t kDefaultCalibration = 8;
constexpr std::size_t kDefaultHeldOut = 16;
constexpr std::size_t kForScales = 4;
constexpr std::size_t kForDivergence = 2;

std::vector<ScalingMethod> methodsIn(const std::string& text) {
  const std::vector<std::string> names = splitList(text);
  std::vector<ScalingMethod> methods;
  std::ranges::copy_if(kScalingMethods, std::back_inserter(methods),
                       [&](const ScalingMethod& method) {
                         return text == "all" || std::ranges::count(names, method.name) > 0;
                       });
  if (text != "all" && (methods.empty() || methods.size() != names.size())) {
    tuningFields().infoOf("methods").refuse(text);
  }
  return methods;
}

const Format* narrowerIn(const ModelSettings& settings) {
  return settings.narrower == "none" ? nullptr : &formatNamed(settings.narrower);
}

class Tuner {
public:
  Tuner(LoadedModel& model, const OnStep& onStep, const Job& job)
      : model_(&model),
        onStep_(onStep),
        methods_(methodsIn(model.settings().methods)),
        judge_(model,
               sampleOf(ModelData::Part::FirstHalf, model.settings().calibrationWindows,
                        kDefaultCalibration),
               model.settings().budget / 100.0, job) {}

  Sample sampleOf(ModelData::Part part, std::size_t windows, std::size_t byDefault) const {
    return model_->data().windowsOf(part).thinnedTo(
        windows > 0 ? windows : model_->data().windowsFor(byDefault));
  }

  const Sample& sample() const { return judge_.sample(); }

  const std::vector<std::string>& notes() const { return notes_; }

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
      const Recipe alone = withOnly(recipe, last, model_->net().sites());
      const Quality quality =
          scoreRecipes(*model_, fewWindows(1), {{alone}}, {}, job).scores.back().quality;
      widensLast_ = quality.expectedCost() > judge_.budget() / 10;
      if (*widensLast_) {
        notes_.push_back(
            fmt::format("{} runs in {}, since in BF16 it alone takes over a tenth of the budget.",
                        last.name, wider.label));
      }
    }
    if (*widensLast_) {
      widen(recipe, last.name, wider);
    }
    return recipe;
  }

  /// Tunes one recipe, and adds the recipes that are worth reporting to `scores`.
  SearchResult tuneFrom(const Recipe& base, std::vector<RecipeScore>& scores, const Job& job) {
    std::vector<RecipeScore> ways =
        waysOfScaling(withSafeLastLayer(base, job.quiet()), job.part(0, 0.4));
    announce(base.name + ": choosing a method");
    const ModelResults trial =
        scoreRecipes(*model_, fewWindows(kForDivergence), ways, {}, job.part(0.4, 0.45));
    SearchResult result = startAmong(std::span(trial.scores).subspan(1), job.part(0.45, 0.6));
    announce(base.name + ": mixing precisions");
    searchPrecision(*model_, result, narrowerIn(model_->settings()), judge_, job.part(0.6, 1));
    result.others.push_back(result.recipe);
    for (const Recipe& recipe : result.others) {
      if (std::ranges::count(ways, recipe, &RecipeScore::recipe) == 0) {
        ways.push_back({recipe, ways.front().format, base.name});
      }
    }
    scores.insert(scores.end(), ways.begin(), ways.end());
    return result;
  }

private:
  /// Picks the smallest, then closest, recipe within the budget, or else the closest to FP32. A
  /// recipe over twice as far as the closest is not tried, as it could pass only by luck.
  SearchResult startAmong(std::span<const RecipeScore> ways, const Job& job) const {
    const auto harmOf = [](const RecipeScore& way) { return way.quality.rankedDivergence(); };
    const RecipeScore closest = std::ranges::min(ways, {}, harmOf);
    std::vector<RecipeScore> near;
    std::ranges::copy_if(ways, std::back_inserter(near), [&](const RecipeScore& way) {
      return harmOf(way) <= 2 * harmOf(closest);
    });
    std::ranges::stable_sort(near, {}, &RecipeScore::sortKey);
    SearchResult start{closest.recipe};
    const IndexRange steps{0, near.size()};
    for (std::size_t index = 0; index < near.size(); ++index) {
      const Recipe& recipe = near[index].recipe;
      const Quality quality =
          judge_.measure(recipe, job.part(steps.shareUpTo(index), steps.shareUpTo(index + 1)));
      start.meetsBudget = judge_.allows(quality);
      if (start.meetsBudget || recipe == closest.recipe) {
        start.recipe = recipe;
        start.quality = quality;
      }
      if (start.meetsBudget) {
        break;
      }
    }
    return start;
  }

  Sample fewWindows(std::size_t thousands) const {
    return sample().thinnedTo(model_->data().windowsFor(thousands));
  }

  std::vector<RecipeScore> waysOfScaling(const Recipe& base, const Job& job) {
    const Format& format = base.all.formatOrDefault();
    std::vector<RecipeScore> ways;
    const IndexRange steps{0, methods_.size()};
    for (std::size_t index = 0; index < methods_.size(); ++index) {
      const ScalingMethod& method = methods_[index];
      // A block format has its own scales, so only smoothing and calibration change anything.
      const bool repeats = format.isBlockFormat() && !method.smooths && !method.calibrates;
      const std::string name =
          base.name + " " + std::string(format.isBlockFormat() ? blockNameOf(method) : method.name);
      if (repeats && !ways.empty()) {
        continue;
      }
      announce(name);
      ways.push_back(
          {withMethod(base, method, job.part(steps.shareUpTo(index), steps.shareUpTo(index + 1))),
           &format, base.name});
      ways.back().recipe.name = name;
    }
    return ways;
  }

  static std::string_view blockNameOf(const ScalingMethod& method) {
    if (method.calibrates) {
      return method.name;
    }
    return method.smooths ? "smooth-scaled" : "scaled";
  }

  Recipe withMethod(Recipe recipe, const ScalingMethod& method, const Job& job) {
    if (method.scaling != nullptr && !recipe.all.formatOrDefault().isBlockFormat()) {
      recipe = withChoice(std::move(recipe), "scaling", method.scaling);
    }
    if (method.smooths && smoothings_.empty()) {
      smoothings_ = smoothingFactors(*model_, sample(), model_->settings().alpha, job.quiet());
    }
    for (std::size_t index = 0; method.smooths && index < smoothings_.size(); ++index) {
      const LayerEntry& layer = model_->layers()[index];
      if (quantizationAt(recipe, model_->site(layer.inputSite)).format->bits < 16) {
        setSteps(recipe, layer.name, smoothings_[index]);
      }
    }
    return method.calibrates ? calibrated(*model_, std::move(recipe), fewWindows(kForScales), job)
                             : recipe;
  }

  LoadedModel* model_;
  OnStep onStep_;
  std::vector<ScalingMethod> methods_;
  BudgetJudge judge_;
  std::vector<RecipeSteps> smoothings_;
  std::optional<bool> widensLast_;
  std::vector<std::string> notes_;
};

/// Returns the smallest result within the budget, or else the one closest to FP32.
const SearchResult& bestOf(LoadedModel& model, const std::vector<SearchResult>& searches) {
  return *std::ranges::min_element(searches, {}, [&model](const SearchResult& result) {
    return std::tuple(!result.meetsBudget,
                      result.meetsBudget ? sizeUnder(model, result.recipe).bytes : 0,
                      result.quality.rankedDivergence());
  });
}

void addScores(ModelResults& results, ModelResults more, const std::vector<std::string>& notes) {
  more.notes.insert(more.notes.end(), notes.begin(), notes.end());
  if (results.scores.empty()) {
    results = std::move(more);
    return;
  }
  results.scores.insert(results.scores.end(), more.scores.begin() + 1, more.scores.end());
  for (const std::string& note : more.notes) {
    addOnce(results.notes, note);
  }
}

}  // namespace

void checkTuning(const ModelSettings& settings) {
  methodsIn(settings.methods);
  if (!settings.reference.empty()) {
    throw InputError(
        "tuning starts from the original model, so name that as the model, with no reference");
  }
  if (const Format* narrower = narrowerIn(settings); narrower != nullptr && narrower->bits >= 16) {
    throw InputError("narrower must be a format of fewer than 16 bits, or none");
  }
}

ModelResults tune(LoadedModel& model, const std::vector<Recipe>& recipes, const OnStep& onStep,
                  const OnResults& onResults, const Job& job) {
  checkTuning(model.settings());
  std::vector<Recipe> bases = recipes;
  std::erase_if(bases,
                [](const Recipe& recipe) { return recipe.all.formatOrDefault().bits >= 16; });
  if (bases.empty()) {
    throw InputError("choose a recipe of fewer than 16 bits to tune");
  }
  model.data().windowsOf(ModelData::Part::SecondHalf);
  const ModelData& data = model.data();
  Workload calibration{.wholeHead = true, .wholeAttention = true};
  calibration.batch = data.isSeries() ? kForScales : data.windowsFor(kForScales);
  calibration.streams = 2 * calibration.batch + std::max(model.settings().calibrationWindows,
                                                         data.windowsFor(kDefaultCalibration));
  model.requireRoom({calibration, sensitivityWorkload(model)});
  Tuner tuner(model, onStep, job.part(0, 0.02));
  const Sample heldOut =
      tuner.sampleOf(ModelData::Part::SecondHalf, model.settings().windows, kDefaultHeldOut);
  const Recipe bf16 = tuner.withSafeLastLayer(recipeNamed("bf16"), job.quiet());
  ModelResults results;
  std::vector<SearchResult> searches;
  const Job tuning = job.part(0.02, 1);
  const IndexRange steps{0, bases.size()};
  for (const Recipe& base : bases) {
    const Job step =
        tuning.part(steps.shareUpTo(searches.size()), steps.shareUpTo(searches.size() + 1));
    std::vector<RecipeScore> wanted;
    if (searches.empty()) {
      wanted.push_back({bf16, *bf16.all.format, bf16.name});
    }
    searches.push_back(tuner.tuneFrom(base, wanted, step.part(0, 0.55)));
    tuner.announce(base.name + ": measuring on the second half");
    const SearchResult& best = bestOf(model, searches);
    const auto with = [&](const ModelResults& more) {
      ModelResults whole = results;
      addScores(whole, more, tuner.notes());
      const auto found = std::ranges::find(whole.scores, best.recipe, &RecipeScore::recipe);
      whole.sample =
          fmt::format("{}, from {} {} on", more.sample, more.forecasts() ? "row" : more.rowNoun(),
                      heldOut.starts.front() + (more.forecasts() ? more.context : 0));
      whole.sensitivity = best.sensitivity;
      whole.tuning = {static_cast<std::size_t>(found - whole.scores.begin()),
                      model.settings().budget / 100.0, model.data().textOf(tuner.sample()),
                      best.quality, best.meetsBudget};
      whole.tuning->meetsBudget &= keepsBudget(found->quality, whole.tuning->budget);
      whole.tuning->wasFound = best.meetsBudget;
      for (const Recipe& later : std::span(bases).subspan(searches.size())) {
        whole.tuning->untried.push_back(later.name);
      }
      return whole;
    };
    // Partial scores are held back, since they cover fewer windows than the earlier ones.
    const auto onScores = [&](const ModelResults& more) {
      if (onResults && (results.scores.empty() || more.windows == results.windows)) {
        onResults(with(more));
      }
    };
    results = with(scoreRecipes(model, heldOut, wanted, onScores, step.part(0.55, 1)));
  }
  return results;
}

}  // namespace taper
