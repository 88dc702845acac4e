#pragma once

// A `Table` holds a result as rows of text, which the commands print and the window shows.

#include <optional>
#include <string>
#include <vector>

#include "kernels/formats/format.h"

namespace taper {

struct Column {
  std::string title;
  std::string meaning;
  bool numeric = true;
};

struct Cell {
  std::string text;
  double order = 0;  ///< The value by which a numeric column sorts.
};

struct TableRow {
  std::vector<Cell> cells;
  const Format* format = nullptr;     ///< The format that the row is about, if any.
  std::optional<std::size_t> tensor;  ///< The tensor that the row is about, if any.
  std::optional<int> shade;           ///< Set for a recipe, whose colour this and its format give.
};

struct Table {
  std::vector<Column> columns;
  std::vector<TableRow> rows;

  /// Returns the first column, and those of these columns that the table has.
  Table narrowedTo(const std::vector<std::string>& titles) const;
};

}  // namespace taper
