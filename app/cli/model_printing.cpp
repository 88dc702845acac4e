#include "app/cli/model_printing.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "app/cli/terminal.h"
#include "engine/evaluation/results_json.h"

namespace taper {

void printResults(const ModelResults& results, const std::vector<Outliers>& outliers,
                  const Options& options) {
  if (options.json) {
    printJson(toJson(results, outliers));
    return;
  }
  printLine(resultsTitle(results, results.sample));
  printLine();
  printTable(scoresTable(results));
  if (const std::optional<Sensitivity>& sensitivity = results.sensitivity) {
    printLine();
    printLine(fmt::format("The layers of {}, on {}", sensitivity->recipe, sensitivity->sample));
    printFirstRows(sensitivityTable(*sensitivity), results.tuning ? 5 : 20);
  }
  for (const RecipeScore& score : results.scores) {
    if (options.model.showsWorst && !score.damage.rows.empty()) {
      printLine();
      printLine(damageText(score.damage, score.recipe.name, results.task));
      Table table = damageTable(score.damage, results.task);
      table.rows.resize(std::min<std::size_t>(table.rows.size(),
                                              results.classifies() ? Damage::kMostExamples : 10));
      printTable(table);
    }
  }
  if (!outliers.empty()) {
    printLine();
    printFirstRows(outliersTable(outliers), 20);
  }
  printLine();
  if (results.tuning) {
    printLine(tuningVerdict(results));
  }
  for (const std::string& note : resultsNotes(results)) {
    printLine(note);
  }
}

}  // namespace taper
