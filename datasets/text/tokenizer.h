#pragma once

#include <map>

#include "datasets/text/byte_pairs.h"
#include "datasets/text/text_splitter.h"

namespace taper {

/// A byte-level BPE tokenizer.json. It gives the ids that the tokenizers library gives when it adds
/// no special tokens, and neither truncates nor pads. For one thread at a time.
class Tokenizer {
public:
  /// Throws InputError, which names it, for any feature that is not implemented.
  explicit Tokenizer(const ConfigFile& file);

  /// `text` must be valid UTF-8.
  std::vector<Token> encode(std::string_view text) const;

private:
  /// Tokens that are found in the text as they are spelt, before it is cut into words.
  struct AddedTokens {
    std::map<std::string, Token, std::less<>> ids;

    /// Null if `text` starts with none.
    const std::pair<const std::string, Token>* longestAt(std::string_view text) const;
    /// Appends those that it finds, and calls `onText` for what lies between.
    void encode(std::string_view text, std::vector<Token>& tokens,
                const std::function<void(std::string_view)>& onText) const;
  };

  /// One step of cutting into words.
  struct Cut {
    bool addsSpace = false;  ///< Before a piece that starts with none.
    std::optional<TextSplitter> splitter;
  };

  void readNormalizer(const ConfigFile& normalizer);
  void readPreTokenizer(const ConfigFile& file);
  void readAddedTokens(const ConfigFile& file);
  std::string normalized(std::string_view text) const;
  void encodeWords(std::string_view text, std::vector<Token>& tokens) const;

  BytePairs pairs_;
  std::vector<int> forms_;  ///< Of Unicode, as utf8proc's options.
  std::vector<Cut> cuts_;
  AddedTokens beforeNormalizing_;
  AddedTokens afterNormalizing_;
};

}  // namespace taper
