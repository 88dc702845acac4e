#pragma once

#include <functional>
#include <string>
#include <vector>

#include "datasets/conventions/config_file.h"

namespace taper {

/// The `normalizer` of a tokenizer.json, which rewrites a text before it is cut into words.
class Normalizer {
public:
  /// Throws InputError for a step that is not implemented.
  explicit Normalizer(const ConfigFile& file);

  /// `continues` says that the text follows an earlier part, so that nothing is put before it.
  std::string apply(std::string_view text, bool continues = false) const;

private:
  struct Step {
    std::function<std::string(std::string_view)> rewrite;
    bool prepends = false;
  };

  void addBertSteps(const ConfigFile& step);
  void addReplacement(const char* expression, const std::string& replacement);

  std::vector<Step> steps_;
};

/// Calls `visit` with the bytes of each character of valid UTF-8.
void forEachCharacter(std::string_view text, const std::function<void(std::string_view)>& visit);

}  // namespace taper
