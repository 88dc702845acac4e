#pragma once

// How a file of text has a matrix written down. docs/inputs.md has the rules.

#include <optional>
#include <string>
#include <vector>

#include "datasets/io/text_file.h"

namespace taper {

/// A file's lines that are not blank, read a piece at a time.
class TextRows {
public:
  explicit TextRows(const Path& path) : path_(path), reader_(path) {}

  /// Valid until the next call. Nothing at the end.
  std::optional<std::string_view> next();
  /// Of the last row, from 1.
  std::size_t line() const { return line_; }

private:
  Path path_;
  TextReader reader_;
  std::string text_;
  std::size_t begin_ = 0;
  std::size_t line_ = 0;
};

struct TextDialect {
  char separator = ',';     ///< A space stands for any run of spaces and tabs.
  bool isDeclared = false;  ///< By a first line such as "sep=;".
  std::size_t titleRows = 0;
  bool hasNumberedColumns = false;  ///< The last title row is 0, 1, 2 and so on.
  bool hasLabels = false;           ///< In the first column.
  std::size_t columns = 0;          ///< Of numbers.

  /// Without the label. They may point into `scratch`.
  std::vector<std::string_view> cellsOf(std::string_view row, std::string& scratch) const;
};

/// From the first rows. Throws InputError if they hold no numbers, or can be read in two ways.
TextDialect dialectOf(const Path& path);

/// Whether the last of a file's first rows ends in numbers.
bool looksLikeNumbers(const Path& path);

}  // namespace taper
