#include <nlohmann/json.hpp>

#include "engine/training/diagnosis.h"
#include "engine/training/train_tables.h"

namespace taper {
namespace {

Json trainedRunJson(const TrainingRecord& training, const RunRecord& run) {
  const RecipeRecord& recipe = training.recipes[run.recipe];
  Json losses = Json::array();
  for (const StepRecord& step : run.steps) {
    losses.push_back(step.loss);
  }
  Json validations = Json::array();
  for (const Validation& own : run.validations) {
    validations.push_back({{"step", std::lround(own.step)}, {"loss", own.loss}});
  }
  Json marks = Json::array();
  for (const Mark& mark : run.marks) {
    marks.push_back({{"step", mark.step}, {"kind", markName(mark.kind)}, {"text", mark.text}});
  }
  Json diagnosis;
  if (const std::optional<Diagnosis> found = diagnose(training, run)) {
    diagnosis = {{"symptom", found->word()},
                 {"finding", found->finding},
                 {"evidence", found->evidence},
                 {"advice", found->advice}};
  }
  return {{"recipe", recipe.name},
          {"seed", run.seed},
          {"validation_loss", run.latestValidation().loss},
          {"validation_accuracy", run.latestValidation().accuracy},
          {"validations", validations},
          {"step_ms", run.medianMs()},
          {"speedup", training.speedupOf(run)},
          {"activation_bytes", run.memory.savedActivations()},
          {"peak_bytes", run.memory.peak},
          {"predicted_peak_bytes", std::llround(recipe.predictedPeak)},
          {"steps", run.steps.size()},
          {"finished", run.result.has_value()},
          {"skipped_steps", run.count(Mark::Kind::Skipped)},
          {"loss_scale", run.steps.empty() ? kNan : run.steps.back().lossScale},
          {"plan", recipe.plan},
          {"diagnosis", diagnosis},
          {"marks", marks},
          {"losses", losses}};
}

}  // namespace

Json toJson(const TrainingRecord& training) {
  Json runs = Json::array();
  for (const RunRecord& run : training.runs) {
    runs.push_back(trainedRunJson(training, run));
  }
  return {{"data", training.task.data},
          {"model", training.task.model},
          {"parameters", training.parameters},
          {"device", training.device},
          {"settings", trainFields().textsOf(training.settings)},
          {"runs", runs}};
}

}  // namespace taper
