#include "engine/models/model_data.h"

#include <cmath>
#include <numeric>

#include <fmt/format.h>

#include "datasets/text/token_file.h"
#include "datasets/training/time_series.h"
#include "engine/present/text.h"
#include "kernels/base/input_error.h"

namespace taper {
namespace {

constexpr std::size_t kDefaultWindow = 1024;
constexpr std::size_t kSeriesPerPass = 256;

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

class TextData final : public ModelData {
public:
  TextData(const PretrainedModel& model, const Path& file, const ModelSettings& settings,
           const Job& job)
      : tokens_(file, model.folder / "tokenizer.json",
                std::get<TransformerShape>(model.shape).vocabulary,
                settings.readsVerbatim ? LineEnds::AsTheyAre : LineEnds::LineFeeds, job) {
    const std::size_t longest = std::get<TransformerShape>(model.shape).context;
    context = settings.context > 0 ? settings.context : std::min(longest, kDefaultWindow);
    if (context > longest || context < 2) {
      refuse(model.folder,
             fmt::format("takes a context of 2 to {} tokens, not {}; choose a shorter context",
                         longest, context));
    }
    range = rangeIn(settings.range, "range", tokens_.size());
  }

  Batch batchOf(const Sample& sample, Compute& compute) const override {
    std::vector<Token> inputs;
    std::vector<Token> labels;
    for (const std::size_t start : sample.starts) {
      std::vector<Token> window =
          tokens_.read({start, std::min(start + sample.length + 1, tokens_.size())});
      window.resize(sample.length + 1);  // Evaluation does not count a window's last label.
      inputs.insert(inputs.end(), window.begin(), window.end() - 1);
      labels.insert(labels.end(), window.begin() + 1, window.end());
    }
    Batch batch;
    batch.input = compute.arrayOf(inputs, {sample.starts.size(), sample.length});
    batch.labels = compute.arrayOf(labels, batch.input.extents);
    return batch;
  }

private:
  TokenFile tokens_;
};

class SeriesData final : public ModelData {
public:
  SeriesData(const MixerShape& shape, const Path& file, const ModelSettings& settings,
             const Job& job)
      : series_(readTimeSeries(file, splitList(settings.columns, ","), job)) {
    const std::size_t rows = series_.columns.front().values.size();
    context = shape.context;
    horizon = shape.horizon;
    columns = series_.columns.size();
    range = rangeIn(settings.range, "range", rows);
    const IndexRange fitted = rangeIn(settings.standardizeBy, "standardize-by", rows);
    for (const SeriesColumn& column : series_.columns) {
      moments_.push_back(momentsOf(std::span(column.values).subspan(fitted.begin, fitted.size())));
    }
    if (!series_.hasHeader) {
      notes.emplace_back("The table has no header, so its first row counts as values.");
    }
    for (const std::size_t line : series_.totalLines) {
      notes.push_back(fmt::format("Line {} is a total or a footer, and is left out.", line));
    }
    if (!series_.leftOut.empty()) {
      notes.push_back(
          fmt::format("Columns that are not forecast: {}.", fmt::join(series_.leftOut, ", ")));
    }
  }

  Batch batchOf(const Sample& sample, Compute& compute) const override {
    const auto rowsOf = [&](std::size_t offset, std::size_t size) {
      std::vector<float> values;
      for (const std::size_t start : sample.starts) {
        for (std::size_t column = 0; column < columns; ++column) {
          const auto [mean, deviation] = moments_[column];
          for (const double value :
               std::span(series_.columns[column].values).subspan(start + offset, size)) {
            values.push_back(narrowToFloat((value - mean) / deviation));
          }
        }
      }
      return compute.arrayOf(values, {values.size() / size, size});
    };
    Batch batch;
    batch.input = rowsOf(0, context);
    batch.targets = rowsOf(context, horizon);
    return batch;
  }

  std::optional<PlottedSeries> plotted(std::size_t start) const override {
    const SeriesColumn& column = series_.columns.back();
    const auto shown = std::span(column.values).subspan(start, context + horizon);
    return PlottedSeries{column.name,
                         start,
                         {shown.begin(), shown.end()},
                         horizon,
                         columns - 1,
                         moments_.back().first,
                         moments_.back().second};
  }

private:
  TimeSeries series_;
  std::vector<std::pair<double, double>> moments_;
};

}  // namespace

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
  for (std::size_t start = first; start + context + horizon <= span.end;
       start += isSeries() ? 1 : context) {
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
  return std::max<std::size_t>(
      isSeries() ? thousands * (kSeriesPerPass / columns) : thousands * kDefaultWindow / context,
      1);
}

Sample ModelData::excerptOf(const Sample& sample, std::size_t rows) const {
  const std::size_t length = isSeries() ? context : std::min(context, rows);
  Sample excerpt = sample.thinnedTo(divideRoundingUp(rows, isSeries() ? columns : length));
  excerpt.length = length;
  return excerpt;
}

std::string ModelData::textOf(const Sample& sample) const {
  const std::string windows = countText(sample.starts.size(), "window");
  return isSeries() ? fmt::format("{} of {}", windows, countText(columns, "column"))
                    : fmt::format("{} of {}", windows, countText(sample.length, "token"));
}

std::unique_ptr<ModelData> openModelData(const PretrainedModel& model, const Path& path,
                                         const ModelSettings& settings, const Job& job) {
  if (path.empty()) {
    throw InputError(model.title + (model.forecasts()
                                        ? " needs a time series, as a CSV file"
                                        : " needs a text, or token ids in a .npy file"));
  }
  std::unique_ptr<ModelData> data;
  if (model.forecasts()) {
    data = std::make_unique<SeriesData>(std::get<MixerShape>(model.shape), path, settings, job);
  } else if (path.extension() == ".jsonl" && !settings.readsVerbatim) {
    refuse(path,
           "holds JSON records, whose keys and escapes would count as text; write the texts "
           "themselves to a plain file");
  } else {
    data = std::make_unique<TextData>(model, path, settings, job);
  }
  data->path = path;
  return data;
}

}  // namespace taper
