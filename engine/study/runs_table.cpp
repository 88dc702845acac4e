#include "engine/study/runs_table.h"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "engine/present/cells.h"

namespace taper {
namespace {

/// Returns a row's cell in the column of this title, or null if it has no figure there.
const Cell* outcomeFigure(const Table& outcomes, std::size_t row, const std::string& title) {
  const auto column = std::ranges::find(outcomes.columns, title, &Column::title);
  if (column == outcomes.columns.end()) {
    return nullptr;
  }
  const Cell& cell = outcomes.rows[row].cells[column - outcomes.columns.begin()];
  return cell.text.empty() || cell.text == "–" ? nullptr : &cell;
}

/// Decibels differ by their difference, and all else by a ratio.
std::string baselineDifference(const Column& column, double own, double baseline) {
  if (column.title.ends_with("(dB)")) {
    return std::isfinite(own - baseline) ? fmt::format(" ({:+.2f})", own - baseline) : "";
  }
  const double ratio = own / baseline;
  if (!std::isfinite(ratio) || ratio < 0) {
    return "";
  }
  return ratio >= 10 ? fmt::format(" (×{:.0f})", ratio)
                     : fmt::format(" ({:+.1f}%)", std::round(1000 * (ratio - 1)) / 10 + 0.0);
}

std::vector<Column> outcomeColumns(const RunLog& log) {
  std::vector<Column> columns;
  for (const StudyRun& run : log.runs) {
    for (const Column& column : run.section.outcomes.columns) {
      if (column.numeric && std::ranges::count(columns, column.title, &Column::title) == 0) {
        columns.push_back(column);
      }
    }
  }
  return columns;
}

}  // namespace

std::vector<RunRow> outcomesIn(const RunLog& log) {
  std::vector<RunRow> outcomes;
  for (const StudyRun& run : log.runs) {
    for (std::size_t row = 0; row < run.section.outcomes.rows.size(); ++row) {
      outcomes.push_back({run.id, row});
    }
  }
  return outcomes;
}

Table runsTable(const RunLog& log) {
  const std::vector<Column> figures = outcomeColumns(log);
  Table table{{{"Recipe", "", false}, {"Run", "In the order in which they ended", false}}};
  table.columns.insert(table.columns.end(), figures.begin(), figures.end());
  table.columns.push_back({"On", "", false});

  const StudyRun* pinned = log.baselineRun();
  for (const RunRow& outcome : outcomesIn(log)) {
    const StudyRun& run = *log.find(outcome.run);
    const TableRow& own = run.section.outcomes.rows[outcome.row];
    const bool isBaseline = outcome == log.baseline;
    const auto number = &run - log.runs.data() + 1;
    constexpr std::array kMarks{"", " (sources gone)", " (stale)"};
    TableRow row{{{own.cells.front().text + (isBaseline ? " (baseline)" : "")},
                  {fmt::format("{} {}{}", number, run.command(),
                               kMarks.at(static_cast<std::size_t>(run.freshness)))}},
                 own.format,
                 table.rows.size(),
                 own.shade.value_or(0)};
    for (const Column& column : figures) {
      const Cell* cell = outcomeFigure(run.section.outcomes, outcome.row, column.title);
      const Cell* baseline =
          pinned != nullptr && !isBaseline
              ? outcomeFigure(pinned->section.outcomes, log.baseline->row, column.title)
              : nullptr;
      row.cells.push_back(cell != nullptr ? *cell : Cell());
      if (cell != nullptr && baseline != nullptr) {
        row.cells.back().text += baselineDifference(column, cell->order, baseline->order);
      }
    }
    row.cells.push_back({run.section.scope});
    table.rows.push_back(std::move(row));
  }
  return table;
}

std::string freshnessText(const StudyRun& run) {
  constexpr std::array kTexts{"", "A source of this run is gone, so it cannot be repeated here.",
                              "This run is stale: one of its sources has changed since."};
  return kTexts.at(static_cast<std::size_t>(run.freshness));
}

}  // namespace taper
