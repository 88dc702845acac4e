#include "engine/study/run_json.h"

#include <nlohmann/json.hpp>

#include "datasets/io/json_file.h"
#include "engine/recipe/recipe_file.h"
#include "engine/study/stored_section.h"
#include "engine/study/study_json.h"
#include "kernels/base/input_error.h"

namespace taper {
namespace {

Json runToJson(const StudyRun& run, const Path& study) {
  Json sources = Json::array();
  for (const RunSource& source : run.sources) {
    sources.push_back(sourceToJson(source.path, study));
    sources.back()["stamp"] = source.stamp;
    sources.back()["field"] = source.field;
  }
  return {{"id", run.id},
          {"time", run.time},
          {"origin", run.origin},
          {"sources", sources},
          {"request", run.section.request},
          {"result", run.section.result},
          {"section", sectionToJson(run.section)}};
}

StudyRun runFromJson(const nlohmann::json& json, const Path& study) {
  StudyRun run;
  json.at("id").get_to(run.id);
  json.at("time").get_to(run.time);
  json.at("origin").get_to(run.origin);
  for (const nlohmann::json& source : json.at("sources")) {
    run.sources.push_back(
        {sourceFromJson(source, study), wholeNumber(source.at("stamp")), source.at("field")});
  }
  run.section = sectionFromJson(json.at("section"));
  json.at("request").get_to(run.section.request);
  json.at("result").get_to(run.section.result);
  if (!nlohmann::json::accept(run.section.result)) {
    throw InputError("a run's result is not JSON");
  }
  return run;
}

}  // namespace

std::string runLogToJson(const RunLog& log, const Path& path) {
  Json json{{"runs", Json::array()}, {"shelf", Json::array()}};
  for (const StudyRun& run : log.runs) {
    json["runs"].push_back(runToJson(run, path));
  }
  for (const Recipe& recipe : log.shelf) {
    json["shelf"].push_back(recipeToJson(recipe));
  }
  if (log.baselineRun() != nullptr) {
    json["baseline"] = {{"run", log.baseline->run}, {"row", log.baseline->row}};
  }
  return jsonText(json);
}

RunLog runLogFromJson(std::string_view text, const Path& path) {
  try {
    const nlohmann::json json = parseJson(text, path);
    RunLog log;
    for (const nlohmann::json& run : json.at("runs")) {
      log.runs.push_back(runFromJson(run, path));
    }
    for (const nlohmann::json& recipe : json.at("shelf")) {
      log.shelf.push_back(recipeFromJson(recipe, path));
    }
    if (json.contains("baseline")) {
      RunRow& baseline = log.baseline.emplace();
      json["baseline"].at("run").get_to(baseline.run);
      baseline.row = wholeNumber(json["baseline"].at("row"));
      if (const StudyRun* run = log.baselineRun();
          run == nullptr || baseline.row >= run->section.outcomes.rows.size()) {
        throw InputError("its baseline is none of its runs");
      }
    }
    return log;
  } catch (const nlohmann::json::exception& error) {
    refuse(path, "is a damaged study: " + jsonCause(error));
  } catch (const InputError& error) {
    refuse(path, std::string("is a damaged study: ") + error.what());
  }
}

}  // namespace taper
