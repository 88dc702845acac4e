#include "engine/evaluation/result_tables.h"

#include <fmt/format.h>

#include "engine/present/cells.h"
#include "engine/present/chart.h"

namespace taper {
namespace {

Cell costCell(const Quality& quality) {
  return figureCell(quality.cost(), costText(quality.cost()));
}

Cell costErrorCell(const RecipeScore& score) {
  const Quality& quality = score.quality;
  return quality.cost() < 9
             ? figureCell(quality.costError, fmt::format("{:.2f}", 100 * quality.costError))
             : Cell();
}

Cell amountCell(double figure) {
  return figureCell(figure, fmt::format(fmt::runtime(figure < 1e5 ? "{:#.5g}" : "{:.2e}"), figure));
}

Cell shareCell(double share) {
  return figureCell(share, fmt::format("{:.1f}%", 100 * share));
}

Cell divergenceCell(double divergence) {
  return figureCell(divergence, divergence == 0 ? "0" : fmt::format("{:#.3g}", divergence));
}

Cell estimateCell(double divergence) {
  return std::isnan(divergence) ? Cell()
                                : figureCell(divergence, fmt::format("≈{:#.2g}", divergence));
}

Column divergenceColumn(bool forecasts, const std::string& which = "") {
  return forecasts ? Column{"Deviation" + which, "The mean squared difference from FP32's forecast"}
                   : Column{"KL" + which,
                            "The divergence from FP32's predictions, in nats per token or example"};
}

Table estimatesTable(const Sensitivity& sensitivity) {
  Table table{{{"Layer", "", false},
               divergenceColumn(sensitivity.whole.forecasts(), " alone"),
               {"Weights", "The part of that which its weights cause"},
               {"Input", "The part that its input causes"},
               {"Share", "Of the sum over all layers"}}};
  for (const std::size_t index : sensitivity.ranking()) {
    const LayerHarm& harm = *sensitivity.layers[index].harm;
    table.rows.push_back({{{sensitivity.layers[index].name},
                           estimateCell(harm.total()),
                           estimateCell(harm.weights),
                           estimateCell(harm.input),
                           shareCell(harm.total() / sensitivity.whole.divergence)}});
    table.rows.back().tensor = index;
  }
  return table;
}

}  // namespace

std::string costText(double cost) {
  if (!std::isfinite(cost)) {
    return "not finite";
  }
  if (cost >= 9) {
    return cost < 1e6 ? fmt::format("×{:.0f}", cost + 1) : fmt::format("×{:.1e}", cost + 1);
  }
  return fmt::format("{:+.{}f}%", 100 * cost, std::fabs(cost) < 0.1 ? 2 : 1);
}

std::string figureName(ModelTask task) {
  return std::array{"Perplexity", "Forecast error", "Perplexity of the labels"}.at(
      static_cast<std::size_t>(task));
}

std::string resultsTitle(const ModelResults& results, const std::string& sample) {
  return fmt::format("{} on {}, {}", results.model, results.data, sample);
}

Table scoresTable(const ModelResults& results) {
  Table table{{{"Recipe", "", false}}};
  table.rows.resize(results.scores.size());
  // A column that compares with FP32 is empty in FP32's own row.
  const auto add = [&](const Column& column, bool compares,
                       const std::function<Cell(const RecipeScore&)>& cellOf) {
    table.columns.push_back(column);
    for (std::size_t row = 0; row < table.rows.size(); ++row) {
      table.rows[row].cells.push_back(compares && row == 0 ? Cell() : cellOf(results.scores[row]));
    }
  };
  for (std::size_t row = 0; row < table.rows.size(); ++row) {
    table.rows[row] = {{{results.scores[row].recipe.name}}, results.scores[row].format};
    table.rows[row].shade = recipeShade(results.scores[row].family);
  }
  const bool hasLabels = results.scores.front().quality.hasLabels();
  if (hasLabels && results.classifies()) {
    add({"Loss", "The cross-entropy with the labels, in nats"}, false,
        [](const RecipeScore& own) { return amountCell(own.quality.loss); });
    add({"Accuracy", "How often its first choice is the label"}, false,
        [](const RecipeScore& own) { return shareCell(own.quality.accuracy); });
  } else if (hasLabels) {
    add(results.forecasts()
            ? Column{"MSE", "The forecasts' mean squared error, on standardized columns"}
            : Column{"Perplexity", "Over every token but each window's first"},
        false, [](const RecipeScore& own) { return amountCell(own.quality.figure()); });
    add({"Change", "Against FP32"}, true,
        [](const RecipeScore& own) { return costCell(own.quality); });
  }
  if (hasLabels && results.task == ModelTask::Language) {
    add({"±", "The standard error of that change"}, true, costErrorCell);
  }
  add(divergenceColumn(results.forecasts()), true,
      [](const RecipeScore& own) { return divergenceCell(own.quality.divergence); });
  if (results.tuning) {
    add({"Predicted", "What the scores from gradients expected"}, true,
        [](const RecipeScore& own) { return estimateCell(own.predicted); });
  }
  if (!results.forecasts()) {
    add({"KL ±", "The standard error of that KL"}, true, [](const RecipeScore& own) {
      return figureCell(own.quality.divergenceError,
                        fmt::format("{:#.2g}", own.quality.divergenceError));
    });
    add({"Top-1", "How often its first choice is FP32's"}, true,
        [](const RecipeScore& own) { return shareCell(own.quality.agreement); });
  }
  add({"Bits", "Per weight of the linear layers, with scales, and without the last layer"}, false,
      [](const RecipeScore& own) {
        return figureCell(own.size.bitsPerWeight, fmt::format("{:.2f}", own.size.bitsPerWeight));
      });
  add({"8-bit", "The share of those layers whose weights and inputs have 8 bits or fewer"}, false,
      [](const RecipeScore& own) {
        return percentCell(static_cast<double>(own.size.narrowLayers) /
                           static_cast<double>(own.size.layers));
      });
  add({"Size", "Those weights, and all other tensors as the checkpoint stores them"}, false,
      [](const RecipeScore& own) { return bytesCell(own.size.bytes); });
  if (results.scores.front().size.cacheBytes > 0) {
    add({"KV/token", "The KV cache of one token, in all layers"}, false,
        [](const RecipeScore& own) { return bytesCell(own.size.cacheBytes); });
  }
  add({results.rowsTitle() + "/s", "Measured on " + results.device}, false,
      [](const RecipeScore& own) {
        return own.rowsPerSecond < 10
                   ? figureCell(own.rowsPerSecond, fmt::format("{:.1f}", own.rowsPerSecond))
                   : countCell(std::llround(own.rowsPerSecond));
      });
  if (results.tuning) {
    // The chosen recipe comes right after FP32, so that a shortened table still shows it.
    const auto chosen = table.rows.begin() + static_cast<std::ptrdiff_t>(results.tuning->score);
    std::rotate(table.rows.begin() + 1, chosen, chosen + 1);
  }
  return table;
}

Table sensitivityTable(const Sensitivity& sensitivity) {
  if (sensitivity.isEstimated()) {
    return estimatesTable(sensitivity);
  }
  const bool forecasts = sensitivity.whole.forecasts();
  const bool hasWithout = !sensitivity.layers.empty() && sensitivity.layers.front().without;
  Table table{
      {{"Layer", "", false},
       divergenceColumn(forecasts, " alone"),
       {"Change alone", figureName(sensitivity.whole.task) + " with just this layer quantized"}}};
  if (hasWithout) {
    table.columns.push_back(divergenceColumn(forecasts, " without"));
    table.columns.push_back(
        {"Change without", figureName(sensitivity.whole.task) + " with just this layer in FP32"});
  }
  for (const std::size_t index : sensitivity.ranking()) {
    const LayerSensitivity& layer = sensitivity.layers[index];
    TableRow row{{{layer.name}, divergenceCell(layer.alone.divergence), costCell(layer.alone)}};
    if (hasWithout) {
      row.cells.insert(row.cells.end(),
                       {divergenceCell(layer.without->divergence), costCell(*layer.without)});
    }
    row.tensor = index;
    table.rows.push_back(row);
  }
  return table;
}

Table outliersTable(const std::vector<Outliers>& outliers) {
  Table table{{{"Recorded input", "", false},
               {"Amax", ""},
               {"Over median", "Against the median channel's amax"},
               {"Greatest channels", "", false}}};
  for (const Outliers& entry : outliers) {
    table.rows.push_back({{{entry.tensor},
                           figureCell(entry.amax, numberText(entry.amax)),
                           ratioCell(entry.amax / entry.medianAmax),
                           {fmt::to_string(fmt::join(entry.channels, ", "))}}});
  }
  return table;
}

std::string outliersText(const Outliers& outliers) {
  return fmt::format(
      "The input's greatest channels are {}; the first reaches {}, against {} in the median "
      "channel",
      fmt::join(outliers.channels, ", "), numberText(outliers.amax),
      numberText(outliers.medianAmax));
}

std::string tuningVerdict(const ModelResults& results) {
  if (!results.tuning) {
    return {};
  }
  const TuningOutcome& tuning = *results.tuning;
  const RecipeScore& score = results.scores.at(tuning.score);
  const std::string budget =
      numberText(100 * tuning.budget) + "%" +
      (results.forecasts() ? "" : " and a KL of " + numberText(tuning.budget));
  std::string opening = "No recipe stays within " + budget + ". The closest is";
  if (const std::string bits = numberText(tuning.bits) + " bits"; tuning.bits > 0) {
    opening = tuning.wasFound
                  ? "The closest recipe found within " + bits + " is"
                  : "As the target stores it, no recipe fits in " + bits + ". The smallest is";
  } else if (tuning.wasFound) {
    opening = tuning.meetsBudget
                  ? "The smallest recipe found within " + budget + " is"
                  : "The budget of " + budget + " is missed on the second half of the data by";
  }
  const auto costOf = [&](const Quality& quality) {
    return fmt::format("{}a {} of {:.3g}",
                       quality.hasLabels() ? costText(quality.cost()) + " with " : "",
                       results.forecasts() ? "deviation" : "KL", quality.divergence);
  };
  std::string text = fmt::format(
      "{} {}, at {:.2f} bits per weight, with {} of {} in 8 bits or fewer. It costs {} on the {} "
      "that it was checked on",
      opening, score.recipe.name, score.size.bitsPerWeight, score.size.narrowLayers,
      countText(score.size.layers, "layer"), costOf(tuning.calibration), tuning.sample);
  text += tuning.isHeldOut ? ", and " + costOf(score.quality) +
                                 " on the other half. Recipes were chosen on the first half of the "
                                 "data; the table and the charts show the second."
                           : ". The second half of the data has not been measured.";
  if (results.classifies() && score.quality.hasLabels()) {
    text += " A cost in percent is the rise in exp(loss).";
  }
  if (!tuning.untried.empty()) {
    text += fmt::format(" Not tuned yet: {}.", fmt::join(tuning.untried, "; "));
  }
  return text;
}

std::vector<std::string> resultsNotes(const ModelResults& results) {
  std::vector<std::string> notes{fmt::format("{}, {}, on {}.", results.architecture,
                                             countText(results.parameters, "parameter"),
                                             results.device)};
  std::vector<std::string> plans;
  for (const RecipeScore& score : results.scores) {
    addOnce(plans, score.plan);
  }
  if (!plans.empty()) {
    notes.front() += fmt::format(" Products ran through {}.", listText(plans));
  }
  for (const RecipeScore& score : results.scores) {
    if (!score.quality.isFinite()) {
      notes.push_back("Under " + score.recipe.name + ", the model's outputs have NaN or Inf.");
    }
  }
  const auto seemsBetter = [](const RecipeScore& score) { return score.quality.cost() < -0.01; };
  if (results.task == ModelTask::Language && std::ranges::any_of(results.scores, seemsBetter)) {
    notes.emplace_back(
        "A perplexity below FP32's is no gain: rounding has happened to suit this text. Choose by "
        "KL, where lower is closer to FP32.");
  }
  const auto isRuined = [](const RecipeScore& score) {
    return score.quality.divergence > 0.5 && score.recipe.overrides.empty() &&
           !score.recipe.all.scaling && score.size.bitsPerWeight >= 8;
  };
  if (!results.tuning && !results.forecasts() && std::ranges::any_of(results.scores, isRuined)) {
    notes.emplace_back(
        "A KL this high in 8 bits often comes from a scale for each whole tensor. Try scales per "
        "channel, or tuning, before you judge the format.");
  }
  if (results.sensitivity && results.sensitivity->isEstimated()) {
    notes.emplace_back(
        "Figures with ≈ are estimates from gradients, which leave out attention's own products.");
  }
  notes.insert(notes.end(), results.notes.begin(), results.notes.end());
  return notes;
}

}  // namespace taper
