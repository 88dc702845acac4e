#include "engine/evaluation/model_contest.h"

#include <algorithm>

#include <fmt/format.h>

#include "engine/recipe/recipe_file.h"
#include "engine/study/command_text.h"

namespace taper {
namespace {

std::string exportCommandOf(const ModelSetup& setup, const Recipe& fitted,
                            const ShownRecipe& kept) {
  CommandText command("export");
  ModelSettings settings = setup.settings;
  command.addPaths({settings.reference.empty() ? setup.model : Path(settings.reference)});
  command.addOption("recipe", kept.file.empty() ? fitted.name : kept.file);
  if (fitted.calibration || fitted.firstStepKind() != nullptr) {
    command.addPathOption("data", setup.data);
    settings.target = ModelSettings().target;
    command.addFields(exportFields(), settings);
  }
  return command.text();
}

}  // namespace

Contest modelContest(const ModelRun& run, const ModelResults& results,
                     std::span<const ShownRecipe> kept) {
  const RecipeScore& reference = results.scores.front();
  const char* figure = results.classifies() ? "exp(loss)" : "perplexity";
  Contest contest{.subject = results.model,
                  .basis = fmt::format("{}; {}; {:.4g}", results.data, results.sample,
                                       reference.quality.referenceLoss),
                  .sample = results.data + ", " + results.sample,
                  .divergenceName = results.forecasts() ? "deviation" : "KL",
                  .costName = results.forecasts() ? "forecast error" : figure,
                  .budget = run.setup.settings.budget / 100.0};

  const ModelSize& stored = results.storedSize.bytes > 0 ? results.storedSize : reference.size;
  contest.original = {.name = results.storedSize.bytes > 0 ? "the model as stored" : "fp32",
                      .bits = stored.bitsPerWeight,
                      .bytes = static_cast<double>(stored.bytes),
                      .cost = reference.quality.cost()};
  if (run.setup.data.empty() && results.storedSize.bytes > 0) {
    contest.caveats.emplace_back("That text is short and general. Measure on your own to be sure.");
  }

  const std::string chosen =
      results.tuning ? results.scores.at(results.tuning->score).recipe.name : run.chosen;
  for (const RecipeScore& score : std::span(results.scores).subspan(1)) {
    const Quality& quality = score.quality;
    const auto own = std::ranges::find(kept, score.recipe.name, &ShownRecipe::title);
    contest.entrants.push_back(
        {.name = score.recipe.name,
         .fingerprint = recipeFingerprint(score.recipe),
         .format = score.format,
         .bits = score.size.bitsPerWeight,
         .bytes = static_cast<double>(score.size.bytes),
         .divergence = quality.divergence,
         .divergenceError = quality.divergenceError,
         .cost = quality.cost(),
         .costError = quality.costError,
         .isWithinBudget = quality.expectedCost() <= contest.budget,
         .hasSteps = score.recipe.firstStepKind() != nullptr,
         .isChosen = score.recipe.name == chosen,
         .command = own != kept.end() ? exportCommandOf(run.setup, score.recipe, *own) : "",
         .target = run.setup.settings.target});
  }
  return contest;
}

}  // namespace taper
