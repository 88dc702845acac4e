#pragma once

#include "datasets/images/image.h"
#include "engine/models/pretrained_model.h"

namespace taper {

/// A selection of equally long windows of the data.
struct Sample {
  std::vector<std::size_t> starts;  ///< Where each window starts, in tokens or rows.
  std::size_t length = 0;           ///< How many tokens or rows of each the model sees.

  /// Returns at most `most` of the windows, evenly spread.
  Sample thinnedTo(std::size_t most) const;
};

/// The series that the forecast chart shows, in its original units.
struct PlottedSeries {
  std::string column;
  std::size_t firstRow = 0;
  std::vector<double> values;  ///< The context, followed by the true values over the horizon.
  std::size_t horizon = 0;
  std::size_t outputRow = 0;  ///< This series' row among the forecasts of a pass.
  double mean = 0;
  double deviation = 1;
};

/// A model's data, cut into windows. A text's windows follow one another without overlap, a series
/// has a window starting at every row, and a classifier's windows are its examples.
class ModelData {
public:
  enum class Part : std::uint8_t { All, FirstHalf, SecondHalf };

  virtual ~ModelData() = default;

  /// For a text, the batch has a row of tokens for each window, and the next tokens as labels. For
  /// a series, it has a row for each window and column. Examples have a label each, which is 0 if
  /// the data has none.
  virtual Batch batchOf(const Sample& sample, Compute& compute) const = 0;
  /// Returns the series to plot for the window at `start`, or nothing for a text.
  virtual std::optional<PlottedSeries> plotted(std::size_t /*start*/) const { return std::nullopt; }

  /// Returns the extents of the largest input that one pass has.
  virtual Extents passExtents() const = 0;
  /// Returns the text of a token, or the name of a class.
  virtual std::string answerText(std::uint32_t answer) const { return std::to_string(answer); }
  /// Names an example by its file, or by its line and its text.
  virtual std::string exampleName(std::size_t example) const {
    return "example " + std::to_string(example);
  }
  /// Returns an example's picture, as the model sees it, if it has one.
  virtual std::optional<Image> pictureOf(std::size_t /*example*/) const { return std::nullopt; }

  /// Returns all the windows whose predictions lie within `span`.
  Sample windowsIn(IndexRange span) const;
  /// Returns the windows of that part of `range`. Throws InputError if there is none.
  Sample windowsOf(Part part) const;
  /// Splits a sample into forward passes. A per-tensor scale covers one such pass.
  std::vector<Sample> passesOf(const Sample& sample) const;
  /// Returns how many windows take about as much work as `thousands` thousand tokens.
  std::size_t windowsFor(std::size_t thousands) const;
  /// Returns windows of `sample` that hold about `rows` tokens, or series, in all.
  Sample excerptOf(const Sample& sample, std::size_t rows) const;
  /// Describes a sample, as in "16 windows of 1,024 tokens".
  std::string textOf(const Sample& sample) const;

  bool isSeries() const { return task == ModelTask::Forecast; }
  bool hasExamples() const { return task == ModelTask::Classes; }

  ModelTask task = ModelTask::Language;
  Path path;
  std::string title;
  bool hasLabels = true;
  std::size_t totalSize = 0;  ///< How many tokens, rows or examples there are.
  IndexRange range;           ///< The tokens, rows or examples to predict.
  std::size_t context = 0;
  std::size_t horizon = 0;  ///< How many rows a forecast covers; 0 for a text.
  std::size_t columns = 1;
  std::vector<std::string> notes;
};

/// Opens the model's data, or Taper's built-in text if `path` is empty. Throws InputError, which
/// names the place and the cause.
std::unique_ptr<ModelData> openModelData(const PretrainedModel& model, const Path& path,
                                         const ModelSettings& settings, const Job& job);

/// Parses a setting of the form FROM:TO, which is all of `size` if it is empty. Throws InputError.
IndexRange rangeIn(const std::string& text, const char* name, std::size_t size);

}  // namespace taper
