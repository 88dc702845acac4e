#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace taper {

/// With a decimal point or a decimal comma, or in hexadecimal. NaN, NA and Inf count as numbers.
std::optional<double> numberIn(std::string_view cell);

/// Without their quotes and the spaces around them. A run of spaces is one separator.
std::vector<std::string_view> splitCells(std::string_view row, char separator);

/// An empty line, one of only separators, or a comment.
bool isBlankRow(std::string_view row);

/// Walks through the rows of a table of numbers and short names, past empty lines and comments.
/// Cells are parted by the first of tab, semicolon, comma and space that the first row has.
class CsvCells {
public:
  /// `text` must outlive this.
  explicit CsvCells(std::string_view text) : rest_(text) {}

  /// False at the end.
  bool nextRow();
  /// Without their quotes and the spaces around them.
  const std::vector<std::string_view>& cells() const { return cells_; }
  /// From 1.
  std::size_t line() const { return line_; }

private:
  std::string_view rest_;
  std::size_t line_ = 0;
  char separator_ = 0;
  bool trailingSeparator_ = false;
  std::vector<std::string_view> cells_;
};

}  // namespace taper
