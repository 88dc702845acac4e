#pragma once

#include <span>

#include "engine/present/chart.h"

namespace taper {

/// Lays a model's tensors or layers out by their names: a column for each of its numbered layers,
/// and a row for each kind of matrix. The experts of a layer share a cell.
class LayerGrid {
public:
  /// The names must be in the order of the model's layers.
  explicit LayerGrid(std::span<const std::string> names);

  std::size_t width() const { return width_; }
  std::size_t size() const { return members_.size(); }

  /// Returns the indices of a cell's names. Cells count along the rows.
  const std::vector<std::size_t>& membersOf(std::size_t cell) const { return members_[cell]; }

  /// Returns the name of a cell's only member, or one for all of them. It is empty if it has none.
  const std::string& nameOf(std::size_t cell) const { return names_[cell]; }

  /// Returns the label of a cell's row, such as "mlp.down_proj".
  const std::string& kindOf(std::size_t cell) const { return rows_[cell / width_]; }

  /// Returns a map with its axes, and one value for each cell. Its colours span the values.
  Chart chartOf(std::string figure, std::vector<float> values) const;

private:
  std::size_t width_ = 1;
  bool isNumberedAsModel_ = true;  ///< Whether each column's index is its layer's own number.
  std::vector<std::string> rows_;
  std::vector<std::string> names_;
  std::vector<std::vector<std::size_t>> members_;
};

/// Makes a map's colours even in decibels, with the lowest as the most harmful.
void shadeAsDecibels(CellGrid& grid);

}  // namespace taper
