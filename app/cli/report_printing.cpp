#include "app/cli/report_printing.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "app/cli/terminal.h"

namespace taper {
namespace {

using Json = nlohmann::ordered_json;

Json qualityJson(const Quality& quality) {
  if (quality.forecasts) {
    return {{"mse", quality.figure()},
            {"reference_mse", quality.referenceFigure()},
            {"deviation", quality.divergence},
            {"change", quality.cost()}};
  }
  return {{"perplexity", quality.figure()}, {"reference_perplexity", quality.referenceFigure()},
          {"kl", quality.divergence},       {"top1_agreement", quality.agreement},
          {"change", quality.cost()},       {"change_error", quality.costError}};
}

Json scoreJson(const RecipeScore& score) {
  Json json{{"recipe", score.recipe.name}};
  json.update(qualityJson(score.quality));
  json.update(
      {{"bytes", score.size.bytes},
       {"bits_per_weight", score.size.bitsPerWeight},
       {"linear_layers", score.size.layers},
       {"narrow_layers", score.size.narrowLayers},
       {score.quality.forecasts ? "series_per_second" : "tokens_per_second", score.rowsPerSecond},
       {"plan", score.plan}});
  return json;
}

Json sensitivityJson(const Sensitivity& sensitivity) {
  Json layers = Json::array();
  for (const std::size_t index : sensitivity.ranking()) {
    const LayerSensitivity& layer = sensitivity.layers[index];
    layers.push_back({{"layer", layer.name},
                      {"alone", qualityJson(layer.alone)},
                      {"without", layer.without ? qualityJson(*layer.without) : Json()}});
  }
  return {{"recipe", sensitivity.recipe},
          {"whole", qualityJson(sensitivity.whole)},
          {"layers", layers}};
}

Json reportJson(const ModelReport& report, const std::vector<Outliers>& outliers) {
  const RecipeScore& head = report.scores.at(
      report.tuning ? report.tuning->score : std::min<std::size_t>(1, report.scores.size() - 1));
  Json json = scoreJson(head);
  json.update({{"model", report.model},
               {"architecture", report.architecture},
               {"parameters", report.parameters},
               {"device", report.device},
               {"context", report.context},
               {"windows", report.windows},
               {"predictions", head.quality.count}});
  if (report.tuning) {
    json.update({{"budget", report.tuning->budget},
                 {"meets_budget", report.tuning->meetsBudget},
                 {"calibration_change", report.tuning->calibration.cost()}});
  }
  for (const RecipeScore& score : report.scores) {
    json["results"].push_back(scoreJson(score));
  }
  if (report.sensitivity) {
    json["sensitivity"] = sensitivityJson(*report.sensitivity);
  }
  for (const Outliers& entry : outliers) {
    json["outliers"].push_back({{"tensor", entry.tensor},
                                {"amax", entry.amax},
                                {"median_channel_amax", entry.medianAmax},
                                {"channels", entry.channels}});
  }
  json["notes"] = report.notes;
  return json;
}

}  // namespace

void printReport(const ModelReport& report, const std::vector<Outliers>& outliers,
                 const Options& options) {
  if (options.json) {
    printJson(reportJson(report, outliers));
    return;
  }
  printLine(reportTitle(report, report.sample));
  printLine();
  printTable(scoresTable(report));
  if (const std::optional<Sensitivity>& sensitivity = report.sensitivity) {
    printLine();
    printLine(fmt::format("The layers of {}, on {}", sensitivity->recipe, sensitivity->sample));
    printFirstRows(sensitivityTable(*sensitivity), report.tuning ? 5 : 20);
  }
  if (!outliers.empty()) {
    printLine();
    printFirstRows(outliersTable(outliers), 20);
  }
  printLine();
  if (report.tuning) {
    printLine(tuningVerdict(report));
  }
  for (const std::string& note : reportNotes(report)) {
    printLine(note);
  }
}

}  // namespace taper
