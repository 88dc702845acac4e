#include "engine/tuning/candidate_fitter.h"

#include <algorithm>

#include "engine/calibration/fitting.h"
#include "engine/evaluation/gradient_scores.h"
#include "engine/tuning/paper_scales.h"

namespace taper {
namespace {

/// The paper's scales are chosen on so many thousand tokens.
constexpr std::size_t kForScales = 4;

}  // namespace

CandidateFitter::CandidateFitter(LoadedModel& model, const Job& job)
    : model_(&model), calibration_(newCalibration(model, job)) {
  chooseWindowsToCheckOn();
  const ModelData& data = model.data();
  const std::string& methods = model.settings().methods;
  const std::size_t batch = data.isSeries() ? kForScales : data.windowsFor(kForScales);
  const bool batches = methods == "all" || methods.find("calibrated") != std::string::npos;
  model.requireRoom(
      {{.wholeAttention = batches, .batch = batches ? batch : 1, .streams = 2 * batch},
       fittingWorkload(model, calibration_.sample.starts.size()),
       gradientWorkload(model)});
}

// GPTQ fits its own windows better than any others, so it is judged on others of the first half.
void CandidateFitter::chooseWindowsToCheckOn() {
  const ModelSettings& settings = model_->settings();
  Sample& fitted = calibration_.sample;
  checked_ = model_->data().windowsOf(ModelData::Part::FirstHalf);
  if (settings.calibration.empty() && !usesGptq(settings)) {
    checked_ = fitted;
    return;
  }
  const std::size_t wanted = fitted.starts.size();
  if (settings.calibration.empty() && 4 * checked_.starts.size() < 5 * wanted && wanted > 1) {
    calibration_ = calibrationOn(*model_, calibration_.data, fitted.thinnedTo(wanted * 3 / 4));
  }
  if (settings.calibration.empty() && checked_.starts.size() > 1) {
    std::erase_if(checked_.starts, [&fitted](std::size_t start) {
      return std::ranges::binary_search(fitted.starts, start);
    });
  }
  checked_ = checked_.thinnedTo(wanted);
}

Sample CandidateFitter::checked(std::size_t thousands) const {
  return checked_.thinnedTo(model_->data().windowsFor(thousands));
}

std::vector<CandidateFamily> CandidateFitter::fitted(std::vector<CandidateFamily> families,
                                                     const Job& job) const {
  std::vector<Recipe> recipes;
  for (const CandidateFamily& family : families) {
    std::ranges::transform(family.candidates, std::back_inserter(recipes), &Candidate::recipe);
  }
  recipes = fittedRecipes(*model_, std::move(recipes), calibration_, job.part(0, 0.7));
  const Sample forScales = (model_->settings().calibration.empty() ? calibration_.sample : checked_)
                               .thinnedTo(model_->data().windowsFor(kForScales));
  auto next = recipes.begin();
  for (CandidateFamily& family : families) {
    for (Candidate& own : family.candidates) {
      own.recipe =
          own.takesPaperScales ? calibrated(*model_, *next, forScales, job.quiet()) : *next;
      ++next;
    }
  }
  return families;
}

}  // namespace taper
