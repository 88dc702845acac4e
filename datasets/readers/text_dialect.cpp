#include "datasets/readers/text_dialect.h"

#include <algorithm>
#include <span>
#include <utility>

#include "datasets/io/csv_cells.h"
#include "datasets/limits.h"
#include "kernels/index_range.h"

namespace taper {
namespace {

using Row = std::vector<std::string_view>;

std::vector<std::string> firstRowsOf(const Path& path) {
  constexpr std::size_t kMostRows = 200;
  constexpr std::size_t kEnoughBytes = 1U << 20;
  std::vector<std::string> rows;
  TextRows reader(path);
  for (std::size_t bytes = 0;
       rows.size() < kMostRows && (rows.size() < 4 || bytes < kEnoughBytes);) {
    const std::optional<std::string_view> row = reader.next();
    if (!row) {
      break;
    }
    bytes += rows.emplace_back(*row).size();
  }
  return rows;
}

bool isNumberText(std::string_view cell) {
  return numberIn(cell).has_value();
}

bool areNumbers(std::span<const std::string_view> cells) {
  const auto mayBe = [](std::string_view cell) { return cell.empty() || isNumberText(cell); };
  return std::ranges::all_of(cells, mayBe) && std::ranges::any_of(cells, isNumberText);
}

/// The one that makes the most numbers of the last rows; of equals, the first.
char separatorOf(std::span<const std::string> rows) {
  char best = ',';
  std::size_t most = 0;
  std::string scratch;
  for (const char separator : {'\t', ';', ',', ' '}) {
    std::size_t covered = 0;
    for (const std::string& row : rows.last(divideRoundingUp(rows.size(), 2))) {
      const Row cells = TextDialect{separator}.cellsOf(row, scratch);
      for (const std::string_view cell : cells) {
        // A number with a decimal comma counts for more than its two parts would.
        const bool counts =
            (cells.size() > 1 || separator == ',') && isNumberText(cell) && !cell.ends_with(',');
        covered += counts ? 1 + 2 * static_cast<std::size_t>(std::ranges::count(cell, ',')) : 0;
      }
    }
    if (covered > most) {
      best = separator;
      most = covered;
    }
  }
  return best;
}

bool isAllDigits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

/// Whether rows such as "1,5" are one column with decimal commas, or two columns.
bool hasDecimalCommas(std::span<const std::string> rows, const Path& path) {
  bool hasComma = false;
  bool isCertain = false;
  bool hasNumbers = false;
  for (const std::string& row : rows) {
    const std::size_t comma = row.find(',');
    const std::string_view whole = std::string_view(row).substr(0, row.find_last_not_of(' ') + 1);
    if (!isNumberText(whole)) {
      // Below the titles that is no such number, and among them it names two columns.
      if (hasNumbers || comma != std::string::npos) {
        return false;
      }
      continue;
    }
    hasNumbers = true;
    const std::string_view after = whole.substr(comma + 1);
    hasComma |= comma != std::string::npos;
    isCertain |= comma == std::string::npos || whole.starts_with("-0,") ||
                 (after.size() > 1 && after.starts_with('0')) ||
                 (!after.empty() && !isAllDigits(after));
    if (after.empty()) {
      return false;
    }
  }
  if (hasComma && !isCertain) {
    refuse(path,
           "is ambiguous: its commas may part two columns, or be decimal commas. Put 'sep=,' on "
           "its first line for two columns, or 'sep=;' for one");
  }
  return hasComma;
}

/// As pandas names columns that have no names.
bool isCountingUp(const Row& cells) {
  for (std::size_t index = 0; index < cells.size(); ++index) {
    if (cells[index] != std::to_string(index)) {
      return false;
    }
  }
  return !cells.empty();
}

std::vector<std::vector<std::string>> tableOf(std::span<const std::string> rows, char separator) {
  std::vector<std::vector<std::string>> table;
  std::string scratch;
  for (const std::string& row : rows) {
    const Row cells = TextDialect{separator}.cellsOf(row, scratch);
    table.emplace_back(cells.begin(), cells.end());
  }
  return table;
}

/// Whether "0, 1, 2" at the top names the columns. pandas would write those values as "0.0".
bool areColumnNumbers(std::span<const std::string> rows, std::size_t width, char separator,
                      const Path& path) {
  const bool hasFractions =
      rows.back().find_first_of(separator == ',' ? "." : ".,") != std::string::npos;
  if (width > 1 || !hasFractions) {
    return hasFractions && separator != ' ';
  }
  if (std::ranges::count_if(rows, isAllDigits) == 1) {
    refuse(path,
           "is ambiguous: the 0 at its top may be a value, or pandas' name for the column. Write "
           "it as 0.0, or remove it");
  }
  return false;
}

/// Even damaged ones: neither a full row of numbers and a word, nor numbers that are parted
/// otherwise, are a title. `rest` is the cells without a label.
bool holdsValues(const std::vector<std::string>& cells, const Row& rest, std::size_t width,
                 std::span<const std::string> row) {
  std::string scratch;
  return areNumbers(rest) ||
         (cells.size() == width &&
          2 * std::ranges::count_if(rest, isNumberText) > std::ssize(rest)) ||
         (cells.size() == 1 && areNumbers(TextDialect{separatorOf(row)}.cellsOf(row[0], scratch)));
}

void findTitlesAndLabels(std::span<const std::string> rows, TextDialect& dialect,
                         const Path& path) {
  const auto table = tableOf(rows, dialect.separator);
  const std::size_t width = table.back().size();
  const auto startsWithNumber = [&](const std::vector<std::string>& cells) {
    return cells.size() == width && isNumberText(cells[0]);
  };
  const bool isLabelled = width > 1 && std::ranges::none_of(table, startsWithNumber);
  for (const std::vector<std::string>& cells : table) {
    const auto row = rows.subspan(&cells - table.data(), 1);
    // A corner that is empty says that an index comes before each row.
    const bool hasCorner = cells.size() == width && width > 1 && cells[0].empty();
    const Row rest(cells.begin() + ((isLabelled || hasCorner) && !cells.empty() ? 1 : 0),
                   cells.end());
    const bool isNumbered =
        &cells != &table.back() && cells.size() == width && isCountingUp(rest) &&
        (hasCorner || (!isLabelled && areColumnNumbers(rows, width, dialect.separator, path)));
    if (!isNumbered && holdsValues(cells, rest, width, row)) {
      break;
    }
    ++dialect.titleRows;
    dialect.hasLabels = hasCorner && !cells[1].empty();
    // A last column that is named counts even if all its cells are empty.
    const bool namesLast = cells.size() == width && width > 1 && !cells.back().empty();
    dialect.columns = namesLast ? width - (dialect.hasLabels || isLabelled ? 1 : 0) : 0;
    if (isNumbered) {
      dialect.hasNumberedColumns = true;
      break;
    }
  }
  dialect.hasLabels |= isLabelled;
}

}  // namespace

std::optional<std::string_view> TextRows::next() {
  constexpr auto isEnd = [](char c) { return c == '\n' || c == '\r'; };
  for (std::size_t end = begin_; true; end = begin_) {
    // One character past the line's end shows whether that is CRLF.
    while (true) {
      end = std::find_if(text_.begin() + static_cast<std::ptrdiff_t>(end), text_.end(), isEnd) -
            text_.begin();
      if (end + 1 < text_.size()) {
        break;
      }
      if (end - begin_ > kMostHeaderBytes) {
        refuse(path_, "has too long a line; the limit is 100 MB");
      }
      text_.erase(0, begin_);
      end -= std::exchange(begin_, 0);
      if (!reader_.appendTo(text_)) {
        break;
      }
    }
    if (begin_ == text_.size()) {
      return std::nullopt;
    }
    const std::string_view row = std::string_view(text_).substr(begin_, end - begin_);
    begin_ = std::min(text_.size(), end + (text_.compare(end, 2, "\r\n") == 0 ? 2 : 1));
    ++line_;
    if (!isBlankRow(row)) {
      return row;
    }
  }
}

Row TextDialect::cellsOf(std::string_view row, std::string& scratch) const {
  if (separator == ' ' && row.find('\t') != std::string_view::npos) {
    scratch = row;
    std::ranges::replace(scratch, '\t', ' ');
    row = scratch;
  }
  Row cells = splitCells(row, separator);
  cells.erase(cells.begin(), cells.begin() + (hasLabels && !cells.empty() ? 1 : 0));
  return cells;
}

TextDialect dialectOf(const Path& path) {
  const std::vector<std::string> all = firstRowsOf(path);
  TextDialect dialect;
  dialect.isDeclared = !all.empty() && all[0].starts_with("sep=") && all[0].size() == 5;
  dialect.titleRows = dialect.isDeclared ? 1 : 0;
  const auto rows = std::span(all).subspan(dialect.titleRows);
  if (!rows.empty()) {
    dialect.separator = dialect.isDeclared ? all[0].back() : separatorOf(rows);
    if (!dialect.isDeclared && dialect.separator == ',' && hasDecimalCommas(rows, path)) {
      dialect.separator = ';';
    }
    findTitlesAndLabels(rows, dialect, path);
  }
  if (dialect.titleRows == all.size()) {
    refuse(path, "is not a kind of file that Taper reads: it is text, but no table of numbers");
  }
  // Separators after the last number of every row make no column.
  std::string scratch;
  for (const std::string& row : std::span(all).subspan(dialect.titleRows)) {
    Row cells = dialect.cellsOf(row, scratch);
    while (!cells.empty() && cells.back().empty()) {
      cells.pop_back();
    }
    dialect.columns = std::max(dialect.columns, cells.size());
  }
  return dialect;
}

bool looksLikeNumbers(const Path& path) {
  const std::vector<std::string> rows = firstRowsOf(path);
  if (rows.empty()) {
    return false;
  }
  std::string scratch;
  const Row cells = TextDialect{separatorOf(rows)}.cellsOf(rows.back(), scratch);
  return areNumbers(std::span(cells).subspan(cells.size() > 2 ? 1 : 0));
}

}  // namespace taper
