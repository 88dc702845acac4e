#include "engine/evaluation/evaluation.h"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "engine/calibration/fitting.h"
#include "engine/evaluation/side_by_side.h"
#include "engine/models/stored_scheme.h"
#include "engine/present/text.h"
#include "engine/recipe/presets.h"
#include "engine/recipe/recipe_choices.h"

namespace taper {
namespace {

/// Accumulates one recipe's quality and speed over the passes.
class RunningScore {
public:
  explicit RunningScore(const ModelData& data) : sums_(data) {}

  void add(const RowScores& own, const RowScores& reference, double milliseconds) {
    sums_.add(own, reference);
    // The first pass also allocates memory, so its time counts only while it is the only one.
    if (++passes_ == 2) {
      rows_ = milliseconds_ = 0;
    }
    rows_ += static_cast<double>(own.losses.size());
    milliseconds_ += milliseconds;
  }

  void writeTo(RecipeScore& score) const {
    score.quality = sums_.quality();
    score.rowsPerSecond = 1000 * rows_ / milliseconds_;
  }

private:
  QualitySums sums_;
  std::size_t passes_ = 0;
  double rows_ = 0;
  double milliseconds_ = 0;
};

void addRecipeNotes(const Recipe& recipe, std::span<const SiteId> sites,
                    std::vector<std::string>& notes) {
  for (const SiteId& site : sites) {
    const Settings settings = recipe.settingsFor({.name = site.name, .role = site.role});
    const OperandPlan plan = planInference(recipe, site);
    const bool isRoundedAhead = site.role == Role::Weight && !plan.setsValuesAside();
    if (!isRoundedAhead && (plan.simulated || !plan.steps.empty())) {
      addOnce(notes,
              "For activations, steps, clipping and scales in two levels take passes of their own "
              "on the CPU, which the speed includes. Layers with outliers or centring multiply in "
              "FP32.");
    }
    if (settings.timing.value_or(ScaleTiming()) != ScaleTiming()) {
      addOnce(notes, "Under " + recipe.name +
                         ", each tensor is scaled by its own amax, as a history is for training.");
    }
    if (settings.axes) {
      addOnce(notes,
              "Under " + recipe.name + ", the axis has no effect: scales follow each product.");
    }
  }
  const std::vector<std::string> unused = unusedPatternNotes({&recipe, 1}, sites);
  if (!unused.empty()) {
    addOnce(notes, fmt::format("Under {}, {}{}.", recipe.name, unused.front(),
                               unused.size() > 1
                                   ? fmt::format(", nor do {} more patterns", unused.size() - 1)
                                   : ""));
  }
}

/// Starts the results with FP32 and then `wanted`, and returns a contender for each.
std::vector<Contender> enterRecipes(LoadedModel& model, std::vector<RecipeScore> wanted,
                                    ModelResults& results) {
  const Recipe fp32 = recipeNamed("fp32");
  results.scores = std::move(wanted);
  results.scores.insert(results.scores.begin(), {fp32, *fp32.all.format});
  if (model.model().isQuantized()) {
    results.scores.front().recipe.name += " of rounded weights";
  }
  std::vector<Contender> contenders;
  for (RecipeScore& score : results.scores) {
    contenders.push_back({&model, model.plansOf(score.recipe)});
    score.size = sizeUnder(model, score.recipe);
    addRecipeNotes(score.recipe, results.sites, results.notes);
  }
  return contenders;
}

/// Adds the model's checkpoint under its own scheme. A model that is itself another tool's
/// checkpoint is added only if its scheme does more than FP32 does with the same weights.
void enterCheckpoint(LoadedModel& model, std::vector<Contender>& contenders,
                     ModelResults& results) {
  LoadedModel& own = model.checkpoint() != nullptr ? *model.checkpoint() : model;
  if (&own == &model && model.model().recipe) {
    return;
  }
  const StoredScheme scheme = storedSchemeOf(own.model(), own.net());
  if (&own != &model || scheme.quantizesActivations || model.model().isQuantized()) {
    results.notes.push_back(scheme.note);
  }
  if (&own != &model) {
    results.notes.push_back(fmt::format("The checkpoint is {}. FP32 and the recipes run {}.",
                                        own.model().title, model.model().title));
  } else if (!scheme.quantizesActivations) {
    return;
  }
  contenders.push_back({&own, scheme.plans});
  results.scores.push_back({.recipe = {.name = scheme.name},
                            .format = scheme.format,
                            .family = scheme.name,
                            .size = storedSize(own, scheme.plans)});
}

std::vector<Contender> enterAll(LoadedModel& model, const std::vector<Recipe>& recipes,
                                ModelResults& results) {
  std::vector<RecipeScore> wanted;
  for (const Recipe& recipe : recipes) {
    if (!isFp32(recipe) || recipe.firstStepKind() != nullptr) {
      wanted.push_back({recipe, &recipe.all.formatOrDefault(), recipe.name});
    }
  }
  std::vector<Contender> contenders = enterRecipes(model, std::move(wanted), results);
  enterCheckpoint(model, contenders, results);
  return contenders;
}

/// Returns how many passes go through each stage together. Held weights are only quantized again
/// for each group, while streamed ones are read again too, so their groups are larger.
std::size_t passesAtOnce(LoadedModel& model, std::span<const Contender> contenders) {
  constexpr std::size_t kThousandsStreamed = 8;
  const ModelData& data = model.data();
  const std::size_t room = 1 + model.requireRoom({workloadOf(contenders)}) / contenders.size();
  const std::size_t thousands =
      model.streams() || model.checkpoint() != nullptr ? kThousandsStreamed : 1;
  return std::min(room, data.isSeries() ? thousands : data.windowsFor(thousands));
}

ModelResults scoreContenders(LoadedModel& model, const Sample& sample,
                             const std::vector<Contender>& contenders, ModelResults results,
                             const OnResults& onResults, const Job& job) {
  const ModelData& data = model.data();
  results.plotted = data.plotted(sample.starts.front());
  for (std::size_t index = 0; index < contenders.size(); ++index) {
    LoadedModel& own = *contenders[index].model;
    own.use(contenders[index].plans);
    results.scores[index].plan = own.net().sites().productPlan(own.layers().front().inputSite,
                                                               own.layers().front().weightSite);
  }
  std::vector running(contenders.size(), RunningScore(data));
  const std::vector<Sample> passes = data.passesOf(sample);
  const IndexRange all{0, passes.size()};
  Sample done{.length = sample.length};
  const std::size_t atOnce = passesAtOnce(model, contenders);
  results.wasStreamed = model.streams();
  for (const std::string& note : model.notes()) {
    addOnce(results.notes, note);
  }
  all.forEachPiece(atOnce, [&](IndexRange group) {
    const auto scores =
        runSideBySide(contenders, std::span(passes).subspan(group.begin, group.size()),
                      job.part(all.shareUpTo(group.begin), all.shareUpTo(group.end)));
    for (std::size_t pass = 0; pass < group.size(); ++pass) {
      const Sample& windows = passes[group.begin + pass];
      for (std::size_t index = 0; index < contenders.size(); ++index) {
        const PassScores& own = scores[index][pass];
        RecipeScore& score = results.scores[index];
        running[index].add(own.rows, scores[0][pass].rows, own.milliseconds);
        running[index].writeTo(score);
        if (results.plotted && done.starts.empty()) {
          const float* row = &own.forecasts[results.plotted->outputRow * data.horizon];
          score.forecast.assign(row, row + data.horizon);
        } else if (!data.isSeries() && index > 0) {
          score.damage.add(data, windows, own.rows, scores[0][pass].rows);
        }
      }
      done.starts.insert(done.starts.end(), windows.starts.begin(), windows.starts.end());
    }
    results.windows = done.starts.size();
    results.sample = data.textOf(done);
    if (onResults) {
      onResults(results);
    }
  });
  return results;
}

}  // namespace

ModelResults emptyResults(LoadedModel& model) {
  const PretrainedModel& own = model.model();
  ModelResults results{
      own.title, fmt::format("{} with {}", own.family, BlockKind{own.activation(), false}.label())};
  for (const Parameter& parameter : model.net().parameters()) {
    results.parameters +=
        parameter.name.find(".running_") == std::string::npos ? parameter.extents.count() : 0;
  }
  results.storedSize = storedSize(model, model.plansOf(recipeNamed("fp32")));
  // Tensors that the model does not use, such as masks, are left out, as they are of any recipe.
  results.storedSize.bytes = 0;
  for (const Parameter& parameter : model.net().parameters()) {
    results.storedSize.bytes += own.weights->find(parameter.name)->storedBytes();
  }
  results.data = model.data().title;
  results.device = model.device();
  results.task = own.task();
  results.wasStreamed = model.streams();
  results.context = model.data().context;
  std::ranges::copy_if(model.net().sites().ids(), std::back_inserter(results.sites),
                       [](const SiteId& site) { return !isGradient(site.role); });
  results.notes = model.notes();
  return results;
}

ModelResults scoreRecipes(LoadedModel& model, const Sample& sample, std::vector<RecipeScore> wanted,
                          const OnResults& onResults, const Job& job) {
  ModelResults results = emptyResults(model);
  const std::vector<Contender> contenders = enterRecipes(model, std::move(wanted), results);
  return scoreContenders(model, sample, contenders, std::move(results), onResults, job);
}

Workload workloadOf(LoadedModel& model, std::vector<Recipe> recipes) {
  std::ranges::transform(recipes, recipes.begin(), withoutUnfittedSteps);
  ModelResults results = emptyResults(model);
  return workloadOf(enterAll(model, recipes, results));
}

ModelResults evaluate(LoadedModel& model, const std::vector<Recipe>& recipes,
                      const OnResults& onResults, const Job& job) {
  const auto needsIt = [&model](const Recipe& recipe) { return needsCalibration(model, recipe); };
  const double start = std::ranges::any_of(recipes, needsIt) ? 0.5 : 0;
  const std::vector<Recipe> fitted = fittedRecipes(model, recipes, job.part(0, start));
  const Sample all = heldOutWindows(model, fitted);
  const std::size_t most = model.settings().windows;
  ModelResults results = emptyResults(model);
  const std::vector<Contender> contenders = enterAll(model, fitted, results);
  return scoreContenders(model, most > 0 ? all.thinnedTo(most) : all, contenders,
                         std::move(results), onResults, job.part(start, 1));
}

}  // namespace taper
