#include "engine/models/model_data.h"

#include <cmath>
#include <numeric>

#include <fmt/format.h>

#include "datasets/io/atomic_file.h"
#include "datasets/io/short_paths.h"
#include "engine/models/data/data_kinds.h"
#include "engine/present/text.h"
#include "kernels/base/input_error.h"

namespace taper {
namespace {

/// Where an amount of work is given in tokens, an example counts as this many.
constexpr std::size_t kTokensPerExample = 64;

}  // namespace

IndexRange rangeIn(const std::string& text, const char* name, std::size_t size) {
  if (text.empty()) {
    return {0, size};
  }
  const std::size_t colon = text.find(':');
  const auto endAt = [](const std::string& part, std::size_t byDefault) {
    return part.empty() ? byDefault : parseNumber<std::size_t>(part);
  };
  const std::optional<std::size_t> from = endAt(text.substr(0, colon), 0);
  const std::optional<std::size_t> to = endAt(text.substr(colon + 1), size);
  if (colon == std::string::npos || !from || !to || *from >= *to || *to > size) {
    FieldInfo{.name = name, .values = fmt::format("FROM:TO within 0:{}", size)}.refuse(text);
  }
  return {*from, *to};
}

Sample Sample::thinnedTo(std::size_t most) const {
  Sample result{std::vector<std::size_t>(std::min(most, starts.size())), length};
  for (std::size_t index = 0; index < result.starts.size(); ++index) {
    result.starts[index] = starts[index * starts.size() / result.starts.size()];
  }
  return result;
}

Sample ModelData::windowsIn(IndexRange span) const {
  Sample sample{.length = context};
  // The context of a forecast may lie before the span.
  const std::size_t first = isSeries() ? std::max(span.begin, context) - context : span.begin;
  for (std::size_t start = first; start + (hasExamples() ? 1 : context + horizon) <= span.end;
       start += task == ModelTask::Language ? context : 1) {
    sample.starts.push_back(start);
  }
  return sample;
}

Sample ModelData::windowsOf(Part part) const {
  const Sample all = windowsIn(range);
  Sample sample = all;
  if (part != Part::All && !all.starts.empty()) {
    // The split is placed so that no value is predicted in both halves.
    const std::size_t middle =
        all.starts[all.starts.size() / 2] + (isSeries() ? context + horizon / 2 : 0);
    sample = windowsIn(part == Part::FirstHalf ? IndexRange{range.begin, middle}
                                               : IndexRange{middle, range.end});
  }
  if (sample.starts.empty() && hasExamples()) {
    refuse(path, "has too few examples");
  }
  if (sample.starts.empty()) {
    const std::string wanted =
        part == Part::All ? "one window" : "a window to tune on and one to report on";
    refuse(
        path,
        isSeries()
            ? fmt::format(
                  "has {} to predict, too few for {}: each takes {} rows and predicts the next {}",
                  countText(range.size(), "row"), wanted, context, horizon)
            : fmt::format("has {}, too few for {} of {}; choose a shorter context",
                          countText(range.size(), "token"), wanted, context));
  }
  return sample;
}

std::vector<Sample> ModelData::passesOf(const Sample& sample) const {
  std::vector<Sample> passes;
  IndexRange{0, sample.starts.size()}.forEachPiece(
      isSeries() ? windowsFor(1) : 1, [&](IndexRange piece) {
        const auto starts = std::span(sample.starts).subspan(piece.begin, piece.size());
        passes.push_back({{starts.begin(), starts.end()}, sample.length});
      });
  return passes;
}

std::size_t ModelData::windowsFor(std::size_t thousands) const {
  if (hasExamples()) {
    return thousands * kDefaultWindow / kTokensPerExample;
  }
  return std::max<std::size_t>(
      isSeries() ? thousands * (kSeriesPerPass / columns) : thousands * kDefaultWindow / context,
      1);
}

Sample ModelData::excerptOf(const Sample& sample, std::size_t rows) const {
  if (hasExamples()) {
    return sample.thinnedTo(divideRoundingUp(rows, kTokensPerExample));
  }
  const std::size_t length = isSeries() ? context : std::min(context, rows);
  Sample excerpt = sample.thinnedTo(divideRoundingUp(rows, isSeries() ? columns : length));
  excerpt.length = length;
  return excerpt;
}

std::string ModelData::textOf(const Sample& sample) const {
  if (hasExamples()) {
    return countText(sample.starts.size(), "example");
  }
  const std::string windows = countText(sample.starts.size(), "window");
  return isSeries() ? fmt::format("{} of {}", windows, countText(columns, "column"))
                    : fmt::format("{} of {}", windows, countText(sample.length, "token"));
}

std::unique_ptr<ModelData> openModelData(const PretrainedModel& model, const Path& path,
                                         const ModelSettings& settings, const Job& job) {
  if (path.empty() && (model.forecasts() || model.takesImages())) {
    throw InputError(model.title +
                     (model.forecasts()
                          ? " needs data: a time series, as a CSV file"
                          : " needs data: a folder of images, or pixel_values in an .npz file"));
  }
  std::optional<TemporaryFolder> folder;
  Path file = path;
  if (path.empty()) {
    file = folder.emplace().path() / "built-in.txt";
    writeWholeFile(file, builtInText());
  }
  auto open = model.takesImages() ? openImageData : openTextExamples;
  if (model.task() != ModelTask::Classes) {
    open = model.forecasts() ? openSeriesData : openTextData;
  }
  std::unique_ptr<ModelData> data = open(model, {file, settings, path.empty()}, job);
  data->task = model.task();
  data->title = path.empty() ? "Taper's built-in text" : fullPath(path).filename().string();
  data->path = path.empty() ? Path(data->title) : path;
  if (path.empty()) {
    data->notes.emplace_back(
        "The data is a page of English prose that a language model wrote for Taper. It gives a "
        "first answer; decide on data of your own.");
  }
  if (!data->hasLabels) {
    data->notes.emplace_back(
        "The data has no labels, so the recipes are compared with FP32's answers alone.");
  }
  return data;
}

}  // namespace taper
