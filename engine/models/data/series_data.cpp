#include <fmt/format.h>

#include "datasets/training/time_series.h"
#include "engine/models/data/data_kinds.h"

namespace taper {
namespace {

class SeriesData final : public ModelData {
public:
  SeriesData(const MixerShape& shape, const Path& file, const ModelSettings& settings,
             const Job& job)
      : series_(readTimeSeries(file, splitList(settings.columns, ","), job)) {
    const std::size_t rows = series_.columns.front().values.size();
    context = shape.context;
    horizon = shape.horizon;
    columns = series_.columns.size();
    totalSize = rows;
    range = rangeIn(settings.range, "range", totalSize);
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

  Extents passExtents() const override { return {std::max(kSeriesPerPass, columns), context}; }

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

std::unique_ptr<ModelData> openSeriesData(const PretrainedModel& model, const DataRequest& request,
                                          const Job& job) {
  return std::make_unique<SeriesData>(std::get<MixerShape>(model.shape), request.path,
                                      request.settings, job);
}

}  // namespace taper
