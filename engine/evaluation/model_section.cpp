
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "engine/evaluation/model_contest.h"
#include "engine/evaluation/quality_charts.h"
#include "engine/evaluation/result_tables.h"
#include "engine/evaluation/results_json.h"
#include "engine/present/text.h"
#include "engine/study/command_text.h"

namespace taper {
namespace {

std::string divergenceWords(const Quality& quality) {
  return fmt::format("a {} of {:.3g}", quality.forecasts() ? "deviation" : "KL",
                     quality.divergence);
}

std::string scoreFinding(const RecipeScore& score) {
  const Quality& quality = score.quality;
  if (!quality.isFinite()) {
    return "Under " + score.recipe.name + ", the outputs are not finite.";
  }
  if (quality.classifies() || !quality.hasLabels()) {
    return fmt::format(
        "Under {}, {}with {}, and the model takes {}.", score.recipe.name,
        quality.forecasts()
            ? "the outputs come "
            : fmt::format("{:.1f}% of the answers are FP32's, {}", 100 * quality.agreement,
                          quality.hasLabels()
                              ? fmt::format("and {:.1f}% are right, ", 100 * quality.accuracy)
                              : ""),
        divergenceWords(quality), bytesText(score.size.bytes));
  }
  const bool hasError =
      !quality.forecasts() && std::isfinite(quality.costError) && quality.cost() < 9;
  return fmt::format("Under {}, it changes by {}{}, with {}, and the model takes {}.",
                     score.recipe.name, costText(quality.cost()),
                     hasError ? fmt::format(" (± {:.2f})", 100 * quality.costError) : "",
                     divergenceWords(quality), bytesText(score.size.bytes));
}

std::vector<std::string> scoreFindings(const ModelResults& results) {
  const RecipeScore& reference = results.scores.front();
  const Quality& exact = reference.quality;
  const bool hasCost = exact.hasLabels() && !exact.classifies();
  const char* figure = results.forecasts() ? "forecast error" : "perplexity";
  std::string quality = hasCost ? fmt::format("the {} is {:.5g} and ", figure, exact.figure()) : "";
  if (exact.hasLabels() && exact.classifies()) {
    quality = fmt::format("the accuracy is {:.1f}% and ", 100 * exact.accuracy);
  }
  const std::string& name = reference.recipe.name;
  std::vector<std::string> findings{fmt::format(
      "In {}, {}the model takes {}.", name.starts_with("fp32") ? "FP32" + name.substr(4) : name,
      quality, bytesText(reference.size.bytes))};
  if (results.tuning) {
    findings.insert(findings.begin(), tuningVerdict(results));
    findings.push_back(scoreFinding(results.scores.at(results.tuning->score)));
    return findings;
  }
  std::vector<RecipeScore> ranked(results.scores.begin() + 1, results.scores.end());
  std::ranges::stable_sort(ranked, {},
                           [](const RecipeScore& own) { return own.quality.rankedDivergence(); });
  std::ranges::transform(ranked, std::back_inserter(findings), scoreFinding);
  if (ranked.empty() || !std::isfinite(ranked.front().quality.rankedDivergence())) {
    return findings;
  }
  const RecipeScore& best = ranked.front();
  const std::string effect =
      hasCost ? fmt::format("changes the {} by {}", figure, costText(best.quality.cost()))
              : "has " + divergenceWords(best.quality);
  findings.insert(findings.begin(),
                  ranked.size() > 1
                      ? fmt::format("Of {}, {} stays closest to FP32's predictions, and {}.",
                                    countText(ranked.size(), "recipe"), best.recipe.name, effect)
                      : fmt::format("The recipe {} {}.", best.recipe.name, effect));
  return findings;
}

std::string layerFinding(const Sensitivity& sensitivity) {
  const LayerSensitivity& worst = sensitivity.layers.at(sensitivity.ranking().front());
  return fmt::format(
      "Under {}, the most harmful of {} is {}: quantized alone it {} {}, where all together "
      "give {:.3g}.",
      sensitivity.recipe, countText(sensitivity.layers.size(), "layer"), worst.name,
      sensitivity.isEstimated() ? "should give" : "gives", divergenceWords(worst.alone),
      sensitivity.whole.divergence);
}

}  // namespace

ReportSection modelSection(const ModelRun& run, const ModelResults& results) {
  const bool hasScores = !results.scores.empty();
  const bool hasLayers = results.sensitivity && !results.sensitivity->layers.empty();
  const char* handle = hasScores ? "The quality of " : "The layers of ";
  ReportSection section{
      (run.tunes ? "A tuned recipe for " : handle) + results.model,
      resultsTitle(results, hasScores ? results.sample : results.sensitivity->sample)};
  section.notes = resultsNotes(results);
  section.notes.emplace_back(results.forecasts()
                                 ? "Deviation is the mean squared difference from FP32's forecasts."
                                 : fmt::format("KL is the divergence from FP32's predictions, in "
                                               "nats per {}. ± is one standard error.",
                                               results.rowNoun()));
  if (!run.isFinished) {
    section.notes.emplace_back("The run had not finished, so the commands go further than it did.");
  }

  CommandText command(run.tunes ? "tune" : "eval");
  command.addPaths({run.setup.model});
  command.addPathOption("data", run.setup.data);
  const Fields<ModelSettings>& fields = run.tunes ? tuningFields() : evaluationFields();
  command.addFields(fields, run.setup.settings);
  for (const Recipe& recipe : run.recipes) {
    command.addRecipe(recipe);
  }
  const auto add = [&](QualityChartKind kind) {
    section.figures.push_back(
        command.figure(qualityChart(results, kind), kQualityChartNames, kind));
  };
  if (hasScores) {
    section.findings = scoreFindings(results);
    section.addTable("Each recipe", scoresTable(results));
    add(QualityChartKind::Divergence);
    if (results.scores.front().quality.hasLabels()) {
      add(results.plotted ? QualityChartKind::Forecast : QualityChartKind::Frontier);
    }
  }
  if (hasLayers) {
    section.findings.push_back(layerFinding(*results.sensitivity));
    section.addTable("Each layer, the most harmful first", sensitivityTable(*results.sensitivity));
    add(QualityChartKind::Map);
    add(QualityChartKind::Ranking);
    if (!run.tunes) {
      command.addFlag("sensitivity");
    }
  }
  if (results.tuning) {
    section.recipes.push_back(
        shownRecipe(results.scores.at(results.tuning->score).recipe, "tuned.json"));
  }
  command.addTo(section);

  if (results.storedSize.bytes > 0) {
    section.request = fieldTextsOf(run.setup);
    section.inputs.insert(section.inputs.end(),
                          {run.setup.settings.reference, run.setup.settings.calibration});
    std::erase(section.inputs, Path());
  }
  section.setResult(toJson(results, {}));
  if (hasScores) {
    section.outcomes = scoresTable(results).narrowedTo({"KL", "Deviation", "Bits", "Size"});
    section.contest = modelContest(run, results, section.recipes);
  } else {
    const double whole = results.sensitivity->whole.divergence;
    section.outcomes = {{{"Recipe", "", false}, {results.forecasts() ? "Deviation" : "KL"}},
                        {{{{results.sensitivity->recipe}, {fmt::format("≈{:.3g}", whole), whole}},
                          results.sensitivity->format}}};
  }
  return section;
}

std::string modelHeadline(const ModelResults& results) {
  if (results.tuning) {
    const RecipeScore& chosen = results.scores.at(results.tuning->score);
    return fmt::format("Tuning chose {}, with {}.", chosen.recipe.name,
                       divergenceWords(chosen.quality));
  }
  if (!results.scores.empty()) {
    return scoreFindings(results).front();
  }
  const bool hasLayers = results.sensitivity && !results.sensitivity->layers.empty();
  return hasLayers ? layerFinding(*results.sensitivity) : "";
}

}  // namespace taper
