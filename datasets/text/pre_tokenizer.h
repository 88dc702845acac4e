#pragma once

#include "datasets/text/pattern.h"

namespace taper {

/// The `pre_tokenizer` of a tokenizer.json, which cuts a text into words. No token spans two words.
class PreTokenizer {
public:
  /// Where a stretch of text lies, which decides whether a space is put before it.
  enum class Position : std::uint8_t { Start, AfterAddedToken, Continued };

  /// Throws InputError for a step that is not implemented.
  explicit PreTokenizer(const ConfigFile& file);

  /// Whether the vocabulary is spelt with a character for each byte, as GPT-2's is.
  bool isByteLevel() const { return isByteLevel_; }
  std::vector<std::string> wordsOf(std::string text, Position position) const;

private:
  /// What becomes of the text that a pattern matches. These have the tokenizers library's names.
  enum class Behavior : std::uint8_t {
    Isolated,
    Removed,
    MergedWithPrevious,
    MergedWithNext,
    Contiguous
  };

  struct Step {
    std::optional<Pattern> pattern;
    Behavior behavior = Behavior::Isolated;
    bool inverts = false;
    std::string space;  ///< If this is set, it stands for each space.
    bool prependsAtStart = false;
    bool prependsElsewhere = false;

    void split(std::string_view text, std::vector<std::string>& words) const;
  };

  static Behavior behaviorOf(const ConfigFile& step);
  void add(const ConfigFile& step);

  std::vector<Step> steps_;
  bool isByteLevel_ = false;
};

}  // namespace taper
