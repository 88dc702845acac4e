#pragma once

#include <map>

#include "datasets/text/normalizer.h"
#include "datasets/text/pre_tokenizer.h"
#include "datasets/text/word_model.h"

namespace taper {

/// A tokenizer.json. It gives the ids that the tokenizers library gives when it adds no special
/// tokens, and neither truncates nor pads.
class Tokenizer {
public:
  /// Throws InputError for any feature that is not implemented, and names the feature.
  explicit Tokenizer(const ConfigFile& file);
  /// Opens a tokenizer.json, or a model folder that has one or has BERT's vocab.txt.
  static Tokenizer open(const Path& path);

  /// `text` must be valid UTF-8. `continues` says that it follows an earlier part of the same text.
  std::vector<Token> encode(std::string_view text, bool continues = false) const;
  /// Encodes a text for a classifier: between special tokens such as [CLS] and [SEP], and cut short
  /// to have at most `longest` tokens with them.
  std::vector<Token> encodeExample(std::string_view text, std::size_t longest) const;
  /// Returns the bytes that a token stands for, which may be only part of a character.
  std::string textOf(Token token) const;

private:
  struct AddedToken {
    Token id = 0;
    bool stripsLeft = false;
    bool stripsRight = false;
  };

  /// Tokens that are found in the text as they are spelt, before it is cut into words.
  struct AddedTokens {
    using Entry = std::pair<const std::string, AddedToken>;
    using OnText = std::function<void(std::string_view text, bool isFirst)>;

    std::map<std::string, AddedToken, std::less<>> bySpelling;

    /// Returns the longest added token that `text` starts with, or null if there is none.
    const Entry* longestAt(std::string_view text) const;
    /// Appends the added tokens in `text`, and calls `onText` for the text between them.
    void encode(std::string_view text, std::vector<Token>& tokens, const OnText& onText) const;
  };

  void readAddedTokens(const ConfigFile& file);
  void readPostProcessor(const ConfigFile& step);

  Normalizer normalizer_;
  PreTokenizer preTokenizer_;
  std::shared_ptr<const WordModel> model_;
  AddedTokens beforeNormalizing_;
  AddedTokens afterNormalizing_;
  std::vector<Token> opening_;
  std::vector<Token> closing_;
  std::unordered_map<Token, std::string> texts_;
};

}  // namespace taper
