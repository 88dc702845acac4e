#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "datasets/conventions/config_file.h"

namespace taper {

using Token = std::uint32_t;

/// The `model` of a tokenizer.json, which turns a word into tokens.
class WordModel {
public:
  virtual ~WordModel() = default;

  /// Appends a word's tokens.
  virtual void encode(std::string_view word, std::vector<Token>& tokens) const = 0;
  /// Returns the bytes that a spelling stands for, with the space before it if it starts a word.
  virtual std::string textOf(const std::string& spelling) const = 0;

  const std::unordered_map<std::string, Token>& vocabulary() const { return vocabulary_; }

protected:
  /// Reads the vocabulary. Throws InputError.
  explicit WordModel(const ConfigFile& model);

  std::optional<Token> tokenOf(const std::string& spelling) const {
    const auto found = vocabulary_.find(spelling);
    return found != vocabulary_.end() ? std::optional(found->second) : std::nullopt;
  }

private:
  std::unordered_map<std::string, Token> vocabulary_;
};

/// These throw InputError for an option that is not implemented.
std::unique_ptr<WordModel> makeBytePairs(const ConfigFile& model, bool isByteLevel);
std::unique_ptr<WordModel> makeWordPieces(const ConfigFile& model);

}  // namespace taper
