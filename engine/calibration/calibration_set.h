#pragma once

#include "engine/models/loaded_model.h"

namespace taper {

/// The windows that steps are fitted on.
struct CalibrationSet {
  std::shared_ptr<const ModelData> data;
  Sample sample;
  CalibrationRecord record;
};

/// Returns how many windows of this data the settings ask for, or else the model needs.
std::size_t usualCalibrationWindows(const LoadedModel& model, const ModelData& data);

/// Returns the windows that the settings ask for: of the calibration data, or else of the first
/// half of the model's own. Throws InputError if there is neither.
CalibrationSet newCalibration(LoadedModel& model, const Job& job);
/// Returns these windows of the data.
CalibrationSet calibrationOn(LoadedModel& model, std::shared_ptr<const ModelData> data,
                             Sample sample);
/// Opens the windows that a recipe names. Throws InputError if they are gone, or have changed.
CalibrationSet recordedCalibration(LoadedModel& model, const Recipe& recipe, const Job& job);

/// Returns how many windows of random tokens GPTQ sees besides so many of a text. It moves errors
/// into the directions that its data does not use, where another kind of text would meet them.
/// Random tokens use most directions a little, and cost nothing on text like the calibration's own.
std::size_t randomWindowsBeside(const LoadedModel& model, std::size_t windows);
/// Returns one of those windows, which depends on its index alone.
Batch randomWindow(const LoadedModel& model, std::size_t length, std::size_t index);

/// Whether some of these windows of the model's own data are among those of the record.
bool wasCalibratedOn(const LoadedModel& model, const Sample& sample,
                     const CalibrationRecord& record);

/// Returns the windows to report on: all of them, or the second half if a recipe was calibrated on
/// the first. It leaves a note with the model.
Sample heldOutWindows(LoadedModel& model, std::span<const Recipe> recipes);

}  // namespace taper
