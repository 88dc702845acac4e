#include <array>
#include <limits>
#include <numeric>
#include <queue>
#include <utility>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "datasets/text/normalizer.h"
#include "datasets/text/word_model.h"

namespace taper {
namespace {

constexpr Token kMergedAway = std::numeric_limits<Token>::max();

/// A vocabulary spells a printable byte as its Latin-1 character, and the others as U+0100 onwards.
std::array<std::string, 256> makeByteSpellings() {
  std::array<std::string, 256> spellings;
  unsigned spare = 0x100;
  for (unsigned byte = 0; byte < spellings.size(); ++byte) {
    const bool printable = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    const unsigned point = printable ? byte : spare++;
    spellings.at(byte) = point < 0x80 ? std::string{static_cast<char>(point)}
                                      : std::string{static_cast<char>(0xC0 | point >> 6),
                                                    static_cast<char>(0x80 | (point & 0x3F))};
  }
  return spellings;
}

const std::string& spellingOf(unsigned char byte) {
  static const std::array<std::string, 256> kSpellings = makeByteSpellings();
  return kSpellings[byte];
}

std::uint64_t pairKey(Token first, Token second) {
  return std::uint64_t{first} << 32 | second;
}

/// Parses one merge, which older files write as "a b", and newer ones as ["a", "b"].
std::optional<std::pair<std::string, std::string>> pairIn(const nlohmann::json& entry) {
  if (entry.is_array() && entry.size() == 2 && entry[0].is_string() && entry[1].is_string()) {
    return std::pair(entry[0].get<std::string>(), entry[1].get<std::string>());
  }
  const std::string text = entry.is_string() ? entry.get<std::string>() : "";
  const std::size_t space = text.find(' ');
  if (space == std::string::npos) {
    return std::nullopt;
  }
  return std::pair(text.substr(0, space), text.substr(space + 1));
}

/// Byte-pair encoding, which starts from a word's bytes as GPT-2's does, or from its characters as
/// SentencePiece's does.
class BytePairs final : public WordModel {
public:
  BytePairs(const ConfigFile& model, bool isByteLevel);

  /// As in the tokenizers library, what has no token becomes the unknown token, or is dropped if
  /// there is none.
  void encode(std::string_view word, std::vector<Token>& tokens) const override;
  std::string textOf(const std::string& spelling) const override;

private:
  struct Merge {
    std::uint32_t rank = 0;
    Token result = 0;
  };

  void readMerges(const ConfigFile& model);
  const Merge* mergeOf(Token first, Token second) const;
  void merge(std::vector<Token>& symbols) const;
  std::vector<Token> symbolsOf(std::string_view word) const;

  bool isByteLevel_;
  bool takesWholeWords_;
  bool fusesUnknown_;
  std::optional<Token> unknown_;
  std::unordered_map<std::uint64_t, Merge> merges_;
  /// The token of each byte: its own at byte level, and otherwise the one that it falls back to.
  std::array<std::optional<Token>, 256> ofByte_;
  std::unordered_map<std::string, char> byteOf_;  ///< The bytes by those tokens' spellings.
};

BytePairs::BytePairs(const ConfigFile& model, bool isByteLevel)
    : WordModel(model),
      isByteLevel_(isByteLevel),
      takesWholeWords_(model.flag("ignore_merges")),
      fusesUnknown_(model.flag("fuse_unk")),
      unknown_(tokenOf(model.text("unk_token", ""))) {
  model.allowOnly("dropout", {"0"});
  model.allowOnly("continuing_subword_prefix", {R"("")"});
  model.allowOnly("end_of_word_suffix", {R"("")"});
  if (!model.has("merges")) {
    model.refuseKey("merges", "is missing");
  }
  readMerges(model);
  const bool hasBytes = isByteLevel || model.flag("byte_fallback");
  for (std::size_t byte = 0; hasBytes && byte < ofByte_.size(); ++byte) {
    const std::string spelling = isByteLevel ? spellingOf(byte) : fmt::format("<0x{:02X}>", byte);
    ofByte_.at(byte) = tokenOf(spelling);
    byteOf_[spelling] = static_cast<char>(byte);
  }
}

void BytePairs::readMerges(const ConfigFile& model) {
  const auto idOf = [&](const std::string& spelling) {
    const std::optional<Token> token = tokenOf(spelling);
    if (!token) {
      model.refuseKey("merges", "needs '" + spelling + "', which the vocabulary lacks");
    }
    return *token;
  };
  std::uint32_t rank = 0;
  for (const nlohmann::json& entry : *model.find("merges")) {
    const auto pair = pairIn(entry);
    if (!pair) {
      model.refuseKey("merges", "has an entry that is no pair, after " + std::to_string(rank));
    }
    const auto& [first, second] = *pair;
    merges_[pairKey(idOf(first), idOf(second))] = {rank++, idOf(first + second)};
  }
}

const BytePairs::Merge* BytePairs::mergeOf(Token first, Token second) const {
  const auto found = merges_.find(pairKey(first, second));
  return found != merges_.end() ? &found->second : nullptr;
}

// A priority queue and a linked list make a word of a million letters take no longer than the same
// amount of ordinary text.
void BytePairs::merge(std::vector<Token>& symbols) const {
  const std::size_t end = symbols.size();
  std::vector<std::size_t> next(end);
  std::vector<std::size_t> previous(end);
  std::iota(next.begin(), next.end(), std::size_t{1});
  std::iota(previous.begin(), previous.end(), std::size_t{0} - 1);

  using Candidate = std::pair<std::uint32_t, std::size_t>;  // A rank, and where its pair starts.
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> queue;
  const auto mergeAt = [&](std::size_t at) {
    return at < end && next[at] < end ? mergeOf(symbols[at], symbols[next[at]]) : nullptr;
  };
  const auto offer = [&](std::size_t at) {
    if (const Merge* found = mergeAt(at)) {
      queue.emplace(found->rank, at);
    }
  };
  for (std::size_t at = 0; at < end; ++at) {
    offer(at);
  }
  while (!queue.empty()) {
    const auto [rank, at] = queue.top();
    queue.pop();
    const Merge* found = mergeAt(at);
    if (found == nullptr || found->rank != rank) {
      continue;  // One of the two has merged with another since.
    }
    symbols[at] = found->result;
    symbols[next[at]] = kMergedAway;
    next[at] = next[next[at]];
    if (next[at] < end) {
      previous[next[at]] = at;
    }
    offer(previous[at]);
    offer(at);
  }
  std::erase(symbols, kMergedAway);
}

std::vector<Token> BytePairs::symbolsOf(std::string_view word) const {
  std::vector<Token> symbols;
  // As in the tokenizers library, an unknown token waits for the next character that has a token.
  bool unknownWaits = false;
  const auto addUnknown = [&] {
    if (std::exchange(unknownWaits, false) && unknown_) {
      symbols.push_back(*unknown_);
    }
  };
  const auto add = [&](std::string_view symbol) {
    const auto hasToken = [this](unsigned char byte) { return ofByte_[byte].has_value(); };
    if (const std::optional<Token> own = isByteLevel_
                                             ? ofByte_[static_cast<unsigned char>(symbol[0])]
                                             : tokenOf(std::string(symbol))) {
      addUnknown();
      symbols.push_back(*own);
    } else if (std::ranges::all_of(symbol, hasToken)) {
      for (const unsigned char byte : symbol) {
        symbols.push_back(*ofByte_[byte]);
      }
    } else {
      if (!fusesUnknown_) {
        addUnknown();
      }
      unknownWaits = true;
    }
  };
  for (std::size_t at = 0; isByteLevel_ && at < word.size(); ++at) {
    add(word.substr(at, 1));
  }
  forEachCharacter(isByteLevel_ ? "" : word, add);
  addUnknown();
  return symbols;
}

void BytePairs::encode(std::string_view word, std::vector<Token>& tokens) const {
  if (takesWholeWords_) {
    std::string spelling;
    for (const char byte : word) {
      spelling += isByteLevel_ ? spellingOf(byte) : std::string(1, byte);
    }
    if (const std::optional<Token> whole = tokenOf(spelling)) {
      tokens.push_back(*whole);
      return;
    }
  }
  std::vector<Token> symbols = symbolsOf(word);
  merge(symbols);
  tokens.insert(tokens.end(), symbols.begin(), symbols.end());
}

std::string BytePairs::textOf(const std::string& spelling) const {
  if (const auto byte = byteOf_.find(spelling); byte != byteOf_.end()) {
    return {byte->second};
  }
  std::string text;
  forEachCharacter(spelling, [&](std::string_view character) {
    const auto byte = byteOf_.find(std::string(character));
    if (byte != byteOf_.end()) {
      text += byte->second;
    } else {
      text += character == "▁" ? " " : character;
    }
  });
  return text;
}

}  // namespace

std::unique_ptr<WordModel> makeBytePairs(const ConfigFile& model, bool isByteLevel) {
  return std::make_unique<BytePairs>(model, isByteLevel);
}

}  // namespace taper
