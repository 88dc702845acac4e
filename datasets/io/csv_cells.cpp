#include "datasets/io/csv_cells.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <string>

namespace taper {
namespace {

std::string_view trimmed(std::string_view text, std::string_view ignored) {
  const std::size_t first = text.find_first_not_of(ignored);
  return first == std::string_view::npos
             ? ""
             : text.substr(first, text.find_last_not_of(ignored) + 1 - first);
}

/// As R and spreadsheets write NaN.
constexpr std::array<std::string_view, 6> kMissing{"NA",      "N/A",   "#N/A",
                                                   "#DIV/0!", "#NUM!", "#VALUE!"};

}  // namespace

std::optional<double> numberIn(std::string_view cell) {
  if (std::ranges::count(kMissing, cell) > 0) {
    return std::numeric_limits<double>::quiet_NaN();
  }
  std::string pointed;
  if (const std::size_t comma = cell.find(','); comma != std::string_view::npos) {
    pointed = cell;
    pointed[comma] = '.';
    cell = pointed;
  }
  cell.remove_prefix(cell.starts_with('+') ? 1 : 0);
  const bool isNegative = cell.starts_with('-');
  const std::string_view digits = cell.substr(isNegative ? 1 : 0);
  const bool isHex = digits.starts_with("0x") || digits.starts_with("0X");
  cell = isHex ? digits.substr(2) : cell;
  double number = 0;
  const auto [end, error] =
      std::from_chars(cell.data(), cell.data() + cell.size(), number,
                      isHex ? std::chars_format::hex : std::chars_format::general);
  if (error != std::errc() || end != cell.data() + cell.size()) {
    return std::nullopt;
  }
  return isHex && isNegative ? -number : number;
}

bool isBlankRow(std::string_view row) {
  row = trimmed(row, " \t,;");
  return row.empty() ||
         (row.starts_with('#') && !numberIn(row.substr(0, row.find_first_of(" \t,;"))));
}

bool CsvCells::nextRow() {
  while (!rest_.empty()) {
    const std::string_view whole = rest_.substr(0, rest_.find_first_of("\r\n"));
    rest_.remove_prefix(whole.size());
    rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : std::min<std::size_t>(rest_.size(), 1));
    ++line_;
    const std::string_view row = trimmed(whole, " ");
    if (isBlankRow(row)) {
      continue;
    }
    if (separator_ == 0) {
      constexpr std::string_view kSeparators = "\t;, ";
      const auto* found = std::ranges::find_if(
          kSeparators, [row](char c) { return row.find(c) != std::string_view::npos; });
      separator_ = found != kSeparators.end() ? *found : ',';
      trailingSeparator_ = row.ends_with(separator_);
    }
    const bool trails = trailingSeparator_ && row.ends_with(separator_);
    cells_ = splitCells(row.substr(0, row.size() - (trails ? 1 : 0)), separator_);
    return true;
  }
  return false;
}

std::vector<std::string_view> splitCells(std::string_view row, char separator) {
  std::vector<std::string_view> cells;
  for (std::size_t begin = 0; begin <= row.size();) {
    const bool quoted = row.substr(begin).starts_with('"');
    const std::size_t past = quoted ? std::min(row.find('"', begin + 1), row.size()) : begin;
    const std::size_t end = std::min(row.find(separator, past), row.size());
    if (end > begin || separator != ' ') {
      cells.push_back(trimmed(row.substr(begin, end - begin), " \t\""));
    }
    begin = end + 1;
  }
  return cells;
}

}  // namespace taper
