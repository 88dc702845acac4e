#include "datasets/training/csv_cells.h"

#include <algorithm>
#include <charconv>
#include <string>

namespace taper {
namespace {

std::string_view trimmed(std::string_view text, std::string_view ignored) {
  const std::size_t first = text.find_first_not_of(ignored);
  return first == std::string_view::npos
             ? ""
             : text.substr(first, text.find_last_not_of(ignored) + 1 - first);
}

}  // namespace

std::optional<double> numberIn(std::string_view cell) {
  std::string pointed;
  if (const std::size_t comma = cell.find(','); comma != std::string_view::npos) {
    pointed = cell;
    pointed[comma] = '.';
    cell = pointed;
  }
  cell.remove_prefix(cell.starts_with('+') ? 1 : 0);
  double number = 0;
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), number);
  return error == std::errc() && end == cell.data() + cell.size() ? std::optional(number)
                                                                  : std::nullopt;
}

bool CsvCells::nextRow() {
  while (!rest_.empty()) {
    const std::string_view whole = rest_.substr(0, rest_.find_first_of("\r\n"));
    rest_.remove_prefix(whole.size());
    rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : std::min<std::size_t>(rest_.size(), 1));
    ++line_;
    const std::string_view row = trimmed(whole, " ");
    if (trimmed(row, " \t,;").empty() || row.starts_with('#')) {
      continue;
    }
    if (separator_ == 0) {
      constexpr std::string_view kSeparators = "\t;, ";
      const auto* found = std::ranges::find_if(
          kSeparators, [row](char c) { return row.find(c) != std::string_view::npos; });
      separator_ = found != kSeparators.end() ? *found : ',';
      trailingSeparator_ = row.ends_with(separator_);
    }
    split(row);
    return true;
  }
  return false;
}

void CsvCells::split(std::string_view row) {
  cells_.clear();
  row.remove_suffix(trailingSeparator_ && row.ends_with(separator_) ? 1 : 0);
  for (std::size_t begin = 0; begin <= row.size();) {
    const bool quoted = row.substr(begin).starts_with('"');
    const std::size_t past = quoted ? std::min(row.find('"', begin + 1), row.size()) : begin;
    const std::size_t end = std::min(row.find(separator_, past), row.size());
    if (end > begin || separator_ != ' ') {
      cells_.push_back(trimmed(row.substr(begin, end - begin), " \""));
    }
    begin = end + 1;
  }
}

}  // namespace taper
