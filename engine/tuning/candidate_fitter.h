#pragma once

#include "engine/calibration/calibration_set.h"
#include "engine/tuning/candidates.h"

namespace taper {

/// Fits candidates on some windows of the data's first half, and keeps others to judge them on.
class CandidateFitter {
public:
  /// Throws InputError if there is no data to calibrate on, or too little memory.
  CandidateFitter(LoadedModel& model, const Job& job);

  const CalibrationRecord& record() const { return calibration_.record; }

  /// Returns the windows to judge on, or as many of them as hold so many thousand tokens.
  const Sample& checked() const { return checked_; }
  Sample checked(std::size_t thousands) const;

  /// Fits all candidates in one pass.
  std::vector<CandidateFamily> fitted(std::vector<CandidateFamily> families, const Job& job) const;

private:
  void chooseWindowsToCheckOn();

  LoadedModel* model_;
  CalibrationSet calibration_;
  Sample checked_;
};

}  // namespace taper
