#pragma once

// Results as tables of text, which the commands print and the window shows. A figure that is an
// estimate starts with "≈".

#include <optional>
#include <string>
#include <vector>

#include "engine/analysis/model_analysis.h"
#include "engine/analysis/tensor_detail.h"

namespace taper {

struct Column {
  std::string title;
  std::string meaning;
  bool numeric = true;
};

struct Cell {
  std::string text;
  double order = 0;  ///< What a numeric column sorts by.
};

struct TableRow {
  std::vector<Cell> cells;
  const Format* format = nullptr;     ///< The one that the row is about, if any.
  std::optional<std::size_t> tensor;  ///< Likewise.
};

struct Table {
  std::vector<Column> columns;
  std::vector<TableRow> rows;
};

/// One row per variant, over all tensors.
Table summaryTable(const ModelAnalysis& model);
/// One row per tensor, worst first, with each variant's SQNR.
Table rankingTable(const ModelAnalysis& model);
/// One row per tensor and variant.
Table resultsTable(const ModelAnalysis& model);
/// One row per variant, for one tensor.
Table detailTable(const TensorDetail& detail);

Cell sqnrCell(const ErrorSums& errors, bool exact);

/// What the summary covers: "gpt2: 548.1 MB in 160 tensors".
std::string coverageText(const ModelAnalysis& model);

}  // namespace taper
