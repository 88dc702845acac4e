#include "engine/evaluation/results_json.h"

#include <nlohmann/json.hpp>

#include "datasets/io/json_file.h"
#include "engine/present/stored_fields.h"
#include "kernels/base/ascii.h"
#include "kernels/base/input_error.h"
#include "kernels/formats/catalog.h"

namespace taper {
namespace {

constexpr const char* kEvaluationKey = "taper_evaluation";
constexpr int kEvaluationVersion = 1;
constexpr std::array<std::string_view, 3> kTaskNames{"language", "forecast", "classes"};

// Each `visit…` lists the keys that are both written and read. Figures that follow from them are
// only written.

void visitQuality(auto& quality, const auto& visit) {
  visit(quality.forecasts() ? "mse" : "loss", quality.loss);
  visit(quality.forecasts() ? "reference_mse" : "reference_loss", quality.referenceLoss);
  visit(quality.forecasts() ? "deviation" : "kl", quality.divergence);
  if (!quality.forecasts()) {
    visit("kl_error", quality.divergenceError);
    visit("top1_agreement", quality.agreement);
    visit("accuracy", quality.accuracy);
    visit("reference_accuracy", quality.referenceAccuracy);
    visit("change_error", quality.costError);
  }
}

void visitScore(auto& score, const ModelResults& results, const auto& visit) {
  visit("recipe", score.recipe.name);
  visit("format", score.format);
  visitQuality(score.quality, visit);
  visit("bytes", score.size.bytes);
  visit("bits_per_weight", score.size.bitsPerWeight);
  visit("linear_layers", score.size.layers);
  visit("narrow_layers", score.size.narrowLayers);
  visit(lowerCase(results.rowsTitle()) + "_per_second", score.rowsPerSecond);
  visit("plan", score.plan);
}

void visitResults(auto& results, const auto& visit) {
  visit("model", results.model);
  visit("architecture", results.architecture);
  visit("parameters", results.parameters);
  visit("data", results.data);
  visit("sample", results.sample);
  visit("device", results.device);
  visit("context", results.context);
  visit("windows", results.windows);
  visit("notes", results.notes);
}

void visitSensitivity(auto& sensitivity, const auto& visit) {
  visit("recipe", sensitivity.recipe);
  visit("format", sensitivity.format);
  visit("sample", sensitivity.sample);
}

struct KeyWriter {
  Json* json;

  void operator()(const std::string& key, const auto& value) const { (*json)[key] = value; }
  void operator()(const std::string& key, const Format* format) const {
    (*json)[key] = format != nullptr ? Json(format->name) : Json();
  }
};

struct KeyReader {
  const nlohmann::json* json;

  void operator()(const std::string& key, auto& value) const { readStored(json->at(key), value); }
  /// JSON has null for a figure that is not finite.
  void operator()(const std::string& key, double& value) const {
    value = json->at(key).is_null() ? kNan : json->at(key).get<double>();
  }
  void operator()(const std::string& key, const Format*& format) const {
    format = json->at(key).is_null() ? nullptr : &formatNamed(json->at(key).get<std::string>());
  }
};

void addDerivedFigures(const Quality& quality, Json& json) {
  if (quality.task == ModelTask::Language) {
    json.update(
        {{"perplexity", quality.figure()}, {"reference_perplexity", quality.referenceFigure()}});
  }
  json["change"] = quality.cost();
}

Json qualityJson(const Quality& quality) {
  Json json;
  visitQuality(quality, KeyWriter{&json});
  addDerivedFigures(quality, json);
  return json;
}

Json scoreJson(const RecipeScore& score, const ModelResults& results) {
  Json json;
  visitScore(score, results, KeyWriter{&json});
  addDerivedFigures(score.quality, json);
  if (score.size.cacheBytes > 0) {
    json["kv_cache_bytes_per_token"] = score.size.cacheBytes;
  }
  if (!std::isnan(score.predicted)) {
    json[results.forecasts() ? "predicted_deviation" : "predicted_kl"] = score.predicted;
  }
  return json;
}

Json worstJson(const Damage& damage) {
  constexpr std::size_t kMostListed = 20;
  Json rows = Json::array();
  for (const ScoredRow& row : damage.worstRows(kMostListed)) {
    rows.push_back({{"index", row.place},
                    {"text", row.text},
                    {"label", orNull(row.label)},
                    {"choice", row.choice},
                    {"reference_choice", row.referenceChoice},
                    {"kl", row.divergence}});
  }
  return rows;
}

Json sensitivityJson(const Sensitivity& sensitivity) {
  Json json{{"whole", qualityJson(sensitivity.whole)},
            {"estimated", sensitivity.isEstimated()},
            {"layers", Json::array()}};
  visitSensitivity(sensitivity, KeyWriter{&json});
  for (const std::size_t index : sensitivity.ranking()) {
    const LayerSensitivity& layer = sensitivity.layers[index];
    json["layers"].push_back({{"layer", layer.name},
                              {"order", index},
                              {"alone", qualityJson(layer.alone)},
                              {"without", layer.without ? qualityJson(*layer.without) : Json()}});
    if (layer.harm) {
      json["layers"].back().update(
          {{"weights", layer.harm->weights}, {"input", layer.harm->input}});
    }
  }
  return json;
}

Sensitivity sensitivityFrom(const nlohmann::json& json, ModelTask task) {
  const auto qualityOf = [task](const nlohmann::json& own) {
    Quality quality{task};
    visitQuality(quality, KeyReader{&own});
    return quality;
  };
  Sensitivity sensitivity{.whole = qualityOf(json.at("whole"))};
  visitSensitivity(sensitivity, KeyReader{&json});
  const nlohmann::json& layers = json.at("layers");
  const bool hasWithout = !layers.at(0).at("without").is_null();
  sensitivity.layers.resize(
      layers.size(),
      {.without = hasWithout ? std::optional(Quality{task}) : std::nullopt,
       .harm = json.value("estimated", false) ? std::optional(LayerHarm()) : std::nullopt});
  for (const nlohmann::json& entry : layers) {
    LayerSensitivity& layer = sensitivity.layers[wholeNumber(entry.at("order"), layers.size() - 1)];
    layer.name = entry.at("layer");
    layer.alone = qualityOf(entry.at("alone"));
    if (json.value("estimated", false)) {
      KeyReader{&entry}("weights", layer.harm.emplace().weights);
      KeyReader{&entry}("input", layer.harm->input);
    }
    layer.without = hasWithout ? std::optional(qualityOf(entry.at("without"))) : std::nullopt;
  }
  return sensitivity;
}

}  // namespace

Json toJson(const ModelResults& results, const std::vector<Outliers>& outliers) {
  const RecipeScore& head = results.scores.at(
      results.tuning ? results.tuning->score : std::min<std::size_t>(1, results.scores.size() - 1));
  Json json{{kEvaluationKey, kEvaluationVersion},
            {"task", kTaskNames.at(static_cast<std::size_t>(results.task))}};
  json.update(scoreJson(head, results));
  visitResults(results, KeyWriter{&json});
  json.update({{"predictions", head.quality.count}, {"streamed", results.wasStreamed}});
  if (results.tuning) {
    json.update({{"budget", results.tuning->budget},
                 {"meets_budget", results.tuning->meetsBudget},
                 {"calibration_change", results.tuning->calibration.cost()},
                 {results.forecasts() ? "calibration_deviation" : "calibration_kl",
                  results.tuning->calibration.divergence}});
    for (const PredictedFrontier& frontier : results.tuning->frontiers) {
      for (const auto& [bits, divergence] : frontier.points) {
        json["frontier"].push_back(
            {{"from", frontier.family},
             {"bits_per_weight", bits},
             {results.forecasts() ? "predicted_deviation" : "predicted_kl", divergence}});
      }
    }
  }
  for (const RecipeScore& score : results.scores) {
    Json entry = scoreJson(score, results);
    if (!score.damage.rows.empty()) {
      entry["worst"] = worstJson(score.damage);
    }
    json["results"].push_back(entry);
  }
  if (results.sensitivity) {
    json["sensitivity"] = sensitivityJson(*results.sensitivity);
  }
  for (const Outliers& entry : outliers) {
    json["outliers"].push_back({{"tensor", entry.tensor},
                                {"amax", entry.amax},
                                {"median_channel_amax", entry.medianAmax},
                                {"channels", entry.channels}});
  }
  return json;
}

bool isEvaluationFile(const Path& path) {
  try {
    std::error_code ignored;
    return suffixOf(path) == ".json" && std::filesystem::is_regular_file(path, ignored) &&
           File::open(path).readText(0, 256).find(kEvaluationKey) != std::string::npos;
  } catch (const InputError&) {
    return false;
  }
}

ModelResults loadEvaluation(const Path& path) {
  const nlohmann::json json = readJsonFile(path);
  try {
    if (json.at(kEvaluationKey) != kEvaluationVersion) {
      refuse(path, "is an evaluation from a later Taper, which this one cannot read");
    }
    const auto* task = std::ranges::find(kTaskNames, json.at("task").get<std::string>());
    if (task == kTaskNames.end() || json.at("results").empty()) {
      refuse(path, "is a damaged evaluation: it has no results, or an unknown task");
    }
    ModelResults results{.task = static_cast<ModelTask>(task - kTaskNames.begin())};
    visitResults(results, KeyReader{&json});
    for (const nlohmann::json& entry : json["results"]) {
      RecipeScore& score = results.scores.emplace_back();
      score.quality = {results.task, wholeNumber(json.at("predictions"))};
      visitScore(score, results, KeyReader{&entry});
      score.family = score.recipe.name;
      score.size.cacheBytes =
          wholeNumber(entry.value("kv_cache_bytes_per_token", nlohmann::json(0U)));
    }
    if (json.contains("sensitivity")) {
      results.sensitivity = sensitivityFrom(json["sensitivity"], results.task);
    }
    return results;
  } catch (const nlohmann::json::exception& error) {
    refuse(path, "is a damaged evaluation: " + jsonCause(error));
  }
}

}  // namespace taper
