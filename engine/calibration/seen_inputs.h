#pragma once

#include "engine/models/row_store.h"
#include "engine/recipe/steps.h"

namespace taper {

/// The rows that reached one site during calibration. They are kept on disk.
class SeenInputs {
public:
  /// A few of the rows, on which steps are tried.
  struct Probe {
    std::vector<float> values;
    std::size_t greatest = 0;  ///< The first so many rows are those with the largest values.
  };

  /// `store` must outlive it. Of the rows of each pass, it keeps at most `mostRows`.
  SeenInputs(RowStore& store, std::size_t columns, std::size_t mostRows)
      : store_(&store), mostRows_(mostRows), maxima_(columns) {}

  void add(std::vector<float> values);
  /// Adds rows that count in `gramMatrix` alone.
  void addToGram(const std::vector<float>& values) {
    others_.push_back(store_->add(values, columns()));
  }

  std::size_t columns() const { return maxima_.size(); }
  std::size_t rows() const { return rowMaxima_.size(); }
  /// Returns each column's greatest magnitude, which is Inf if it had NaN.
  const std::vector<float>& maxima() const { return maxima_; }
  /// Returns the greatest magnitude after these steps.
  float amaxAfter(const RecipeSteps& steps) const;
  Probe probe() const;
  /// Returns XᵀX.
  std::vector<float> gramMatrix(const Job& job) const;

private:
  RowStore* store_;
  std::size_t mostRows_;
  std::vector<float> maxima_;
  std::vector<RowStore::Entry> chunks_;
  std::vector<RowStore::Entry> others_;
  std::vector<std::pair<float, RowStore::Entry>> rowMaxima_;
};

float amaxOf(std::span<const float> values);

}  // namespace taper
