#pragma once

#include <memory>
#include <string>
#include <vector>

#include "datasets/conventions/config_file.h"

struct re_pattern_buffer;

namespace taper {

/// A regular expression in Oniguruma's dialect, in which tokenizer.json is written.
class Pattern {
public:
  struct Piece {
    std::string_view text;
    bool matches = false;
  };

  /// Throws InputError if the expression does not compile.
  explicit Pattern(std::string_view expression);
  /// Returns the pattern that matches exactly this text.
  static Pattern literal(std::string_view text);
  /// Reads the `pattern` of a step in a tokenizer.json.
  static Pattern of(const ConfigFile& step);

  /// Cuts valid UTF-8 at both ends of each match, into pieces that are not empty. Throws InputError
  /// if matching takes too long.
  std::vector<Piece> split(std::string_view text) const;
  /// Replaces each match by what `replacement` returns for it.
  std::string replaced(std::string_view text,
                       const std::function<std::string(std::string_view)>& replacement) const;
  std::string replaced(std::string_view text, const std::string& replacement) const {
    return replaced(text, [&replacement](std::string_view) { return replacement; });
  }

private:
  std::shared_ptr<re_pattern_buffer> compiled_;
};

/// Returns a section of a tokenizer.json, or if it is a Sequence, the sections under `listKey`.
std::vector<ConfigFile> stepsIn(const ConfigFile& file, const char* key, const char* listKey);

}  // namespace taper
