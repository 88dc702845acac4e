#pragma once

#include <string>

#include "datasets/io/file.h"

namespace taper {

/// Reads a file a piece at a time, without its byte order mark, and in UTF-8 if that mark says
/// UTF-16. A piece may end within a character.
class TextReader {
public:
  explicit TextReader(const Path& path);

  /// Adds the next piece to `text`. False at the end.
  bool appendTo(std::string& text);
  double shareRead() const;

private:
  File file_;
  std::uint64_t size_;
  std::uint64_t offset_ = 0;
  const char* utf16_ = nullptr;  ///< Its name with the byte order, if it is that.
};

/// All that a TextReader gives. Throws InputError if it has more than `mostBytes`; `kind` is then
/// what it was to be: "a JSON file".
std::string readTextFile(const Path& path, std::size_t mostBytes, std::string_view kind);

}  // namespace taper
