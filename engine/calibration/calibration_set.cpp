#include "engine/calibration/calibration_set.h"

#include <fmt/core.h>

#include "datasets/io/fingerprint.h"
#include "datasets/io/short_paths.h"
#include "kernels/base/input_error.h"

namespace taper {
namespace {

std::string checksumOf(const LoadedModel& model, const ModelData& data, const Sample& sample) {
  Fingerprint hash;
  for (const Sample& pass : data.passesOf(sample)) {
    const Batch batch = data.batchOf(pass, model.compute());
    for (const std::uint32_t word : model.compute().read<std::uint32_t>(batch.input)) {
      hash.add(word);
    }
  }
  return fmt::format("{:016x}", hash.value);
}

/// Whether the data has the windows that a record describes.
bool matches(const LoadedModel& model, const ModelData& data, const CalibrationRecord& record) {
  const std::size_t length = data.hasExamples() ? 1 : record.context + data.horizon;
  const bool isInside = length > 0 && (!data.isSeries() || record.context == data.context) &&
                        length <= data.totalSize &&
                        std::ranges::max(record.starts) <= data.totalSize - length;
  return isInside && checksumOf(model, data, {record.starts, record.context}) == record.checksum;
}

bool overlaps(const ModelData& data, const Sample& sample, const CalibrationRecord& record) {
  const std::size_t own = data.hasExamples() ? 1 : sample.length;
  const std::size_t theirs = data.hasExamples() ? 1 : record.context;
  return std::ranges::any_of(record.starts, [&](std::size_t start) {
    // A forecast is scored on its horizon, which lies after its window.
    const std::size_t ahead = data.isSeries() ? sample.length : 0;
    const auto next = std::ranges::upper_bound(
        sample.starts, start, {}, [&](std::size_t first) { return first + own + data.horizon; });
    return next != sample.starts.end() && *next + ahead < start + theirs;
  });
}

}  // namespace

// GPTQ wants well more rows than a layer has inputs.
std::size_t usualCalibrationWindows(const LoadedModel& model, const ModelData& data) {
  std::size_t thousands = 8;
  for (const LayerEntry& layer : model.layers()) {
    const std::size_t inputs = data.task == ModelTask::Language ? layer.weight->extents.columns : 0;
    thousands = std::max(thousands, divideRoundingUp(2 * inputs, 1024));
  }
  const std::size_t asked = model.settings().calibrationWindows;
  return asked > 0 ? asked : data.windowsFor(thousands);
}

CalibrationSet calibrationOn(LoadedModel& model, std::shared_ptr<const ModelData> data,
                             Sample sample) {
  const ModelSettings& settings = model.settings();
  CalibrationRecord record{fullPath(data->path),   settings.columns,
                           settings.standardizeBy, sample.length,
                           sample.starts,          checksumOf(model, *data, sample)};
  model.allowFor(*data);
  return {std::move(data), std::move(sample), std::move(record)};
}

CalibrationSet newCalibration(LoadedModel& model, const Job& job) {
  ModelSettings settings = model.settings();
  const bool isApart = !settings.calibration.empty();
  settings.range.clear();
  const std::shared_ptr<const ModelData> data =
      isApart ? openModelData(model.model(), settings.calibration, settings, job.quiet())
              : model.namedData();
  if (!data) {
    throw InputError(
        "this recipe needs data to calibrate on; give --data that is like the model's own work");
  }
  return calibrationOn(model, data,
                       data->windowsOf(isApart ? ModelData::Part::All : ModelData::Part::FirstHalf)
                           .thinnedTo(usualCalibrationWindows(model, *data)));
}

CalibrationSet recordedCalibration(LoadedModel& model, const Recipe& recipe, const Job& job) {
  const CalibrationRecord& record = *recipe.calibration;
  std::error_code ignored;
  Path path = model.settings().calibration;
  if (path.empty()) {
    const bool isGone = !std::filesystem::exists(record.data, ignored);
    if (isGone && model.namedData() && matches(model, model.data(), record)) {
      return {model.namedData(), {record.starts, record.context}, record};
    }
    if (isGone) {
      throw InputError(fmt::format(
          "the recipe {} was calibrated on {}; name that data with --calibration", recipe.name,
          record.data.empty() ? "data that it does not name" : record.data + ", which is gone"));
    }
    path = record.data;
  }
  const std::shared_ptr<const ModelData> data = openModelData(
      model.model(), path,
      {.context = record.context, .columns = record.columns, .standardizeBy = record.standardizeBy},
      job.quiet());
  if (!matches(model, *data, record)) {
    refuse(path, "is not the data that the recipe " + recipe.name +
                     " was calibrated on, so its weights would differ; restore that data, or take "
                     "\"calibration\" out of the recipe to calibrate it anew");
  }
  model.allowFor(*data);
  return {data, {record.starts, record.context}, record};
}

std::size_t randomWindowsBeside(const LoadedModel& model, std::size_t windows) {
  return model.model().task() == ModelTask::Language ? windows / 4 : 0;
}

// Tokenizers number their tokens from the most common, so a log-uniform id follows Zipf's law.
Batch randomWindow(const LoadedModel& model, std::size_t length, std::size_t index) {
  const auto vocabulary =
      static_cast<double>(std::get<TransformerShape>(model.model().shape).vocabulary);
  std::vector<std::uint32_t> tokens(length);
  for (std::size_t place = 0; place < length; ++place) {
    const double share = mixBits(static_cast<std::uint32_t>(index * length + place + 1)) * 0x1p-32;
    tokens[place] = static_cast<std::uint32_t>(std::pow(vocabulary, share) - 1);
  }
  tokens.front() = model.model().startToken.value_or(tokens.front());
  return {model.compute().arrayOf(tokens, {1, length})};
}

bool wasCalibratedOn(const LoadedModel& model, const Sample& sample,
                     const CalibrationRecord& record) {
  return overlaps(model.data(), sample, record) && matches(model, model.data(), record);
}

Sample heldOutWindows(LoadedModel& model, std::span<const Recipe> recipes) {
  const ModelData& data = model.data();
  std::vector<std::optional<CalibrationRecord>> records{
      model.model().calibration,
      model.checkpoint() != nullptr ? model.checkpoint()->model().calibration : std::nullopt};
  std::ranges::transform(recipes, std::back_inserter(records), &Recipe::calibration);
  records.erase(std::ranges::unique(records).begin(), records.end());
  const auto wasSeen = [&](const Sample& sample) {
    return std::ranges::any_of(
        records, [&](const auto& own) { return own && wasCalibratedOn(model, sample, *own); });
  };
  Sample all = data.windowsOf(ModelData::Part::All);
  if (!wasSeen(all)) {
    return all;
  }
  if (all.starts.size() > 1 && !wasSeen(data.windowsOf(ModelData::Part::SecondHalf))) {
    model.addNote(
        "A recipe was calibrated on the first half of the data, so all are measured on the "
        "second.");
    return data.windowsOf(ModelData::Part::SecondHalf);
  }
  model.addNote("A recipe was calibrated on some of these windows, which flatters it.");
  return all;
}

}  // namespace taper
