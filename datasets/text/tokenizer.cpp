#include "datasets/text/tokenizer.h"

#include <limits>
#include <sstream>

#include <nlohmann/json.hpp>

#include "datasets/io/limits.h"
#include "datasets/io/text_file.h"
#include "kernels/base/input_error.h"

namespace taper {
namespace {

/// Builds the tokenizer.json that transformers makes of a vocab.txt and the settings beside it.
nlohmann::json bertTokenizerOf(const Path& vocabularyFile) {
  nlohmann::json vocabulary = nlohmann::json::object();
  std::istringstream lines(
      withLineFeeds(readTextFile(vocabularyFile, kMostHeaderBytes, "a vocabulary")));
  std::size_t id = 0;
  for (std::string line; std::getline(lines, line);) {
    vocabulary[line] = id++;
  }
  nlohmann::json file{{"normalizer", {{"type", "BertNormalizer"}}},
                      {"pre_tokenizer", {{"type", "BertPreTokenizer"}}}};
  const Path settingsFile = vocabularyFile.parent_path() / "tokenizer_config.json";
  if (std::error_code ignored; std::filesystem::exists(settingsFile, ignored)) {
    const ConfigFile settings(settingsFile, readPythonJsonFile);
    const bool lowers = settings.flag("do_lower_case", true);
    file["normalizer"]["lowercase"] = lowers;
    file["normalizer"]["strip_accents"] = settings.flag("strip_accents", lowers);
    file["normalizer"]["handle_chinese_chars"] = settings.flag("tokenize_chinese_chars", true);
    settings.allowOnly("word_tokenizer_type");
  }
  for (const char* special : {"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"}) {
    if (!vocabulary.contains(special)) {
      refuse(vocabularyFile,
             std::string("lacks ") + special + ", so it is no vocabulary of BERT's");
    }
    file["added_tokens"].push_back({{"content", special}, {"id", vocabulary[special]}});
  }
  file["post_processor"]["type"] = "BertProcessing";
  file["post_processor"]["cls"] = nlohmann::json::array({"[CLS]", vocabulary["[CLS]"]});
  file["post_processor"]["sep"] = nlohmann::json::array({"[SEP]", vocabulary["[SEP]"]});
  file["model"] = {{"type", "WordPiece"}, {"vocab", vocabulary}};
  return file;
}

std::unique_ptr<WordModel> wordModelOf(const ConfigFile& file, bool isByteLevel) {
  const std::optional<ConfigFile> model = file.section("model");
  if (!model) {
    file.refuseKey("model", "is missing, so this is no tokenizer");
  }
  model->allowOnly("type", {R"("BPE")", R"("WordPiece")"});
  // Older files do not name their model.
  const bool isBpe = model->text("type", model->has("merges") ? "BPE" : "WordPiece") == "BPE";
  if (!isBpe && isByteLevel) {
    model->refuseKey("type", "is WordPiece after ByteLevel, which Taper does not implement");
  }
  return isBpe ? makeBytePairs(*model, isByteLevel) : makeWordPieces(*model);
}

/// Returns a text without the white space at one of its ends.
std::string_view strippedOfSpace(std::string_view text, bool atStart) {
  static const Pattern kLeading(R"(\A\s+)");
  static const Pattern kSpace(R"(\s+)");
  const std::vector<Pattern::Piece> pieces = (atStart ? kLeading : kSpace).split(text);
  if (!pieces.empty() && atStart && pieces.front().matches) {
    text.remove_prefix(pieces.front().text.size());
  } else if (!pieces.empty() && !atStart && pieces.back().matches) {
    text.remove_suffix(pieces.back().text.size());
  }
  return text;
}

}  // namespace

Tokenizer::Tokenizer(const ConfigFile& file)
    : normalizer_(file),
      preTokenizer_(file),
      model_(wordModelOf(file, preTokenizer_.isByteLevel())) {
  for (const auto& [spelling, id] : model_->vocabulary()) {
    texts_[id] = model_->textOf(spelling);
  }
  readAddedTokens(file);
  for (const ConfigFile& step : stepsIn(file, "post_processor", "processors")) {
    try {
      readPostProcessor(step);
    } catch (const nlohmann::json::exception& error) {
      file.refuseKey("post_processor", "is damaged: " + jsonCause(error));
    }
  }
}

Tokenizer Tokenizer::open(const Path& path) {
  std::error_code ignored;
  const Path file = std::filesystem::is_directory(path, ignored) ? path / "tokenizer.json" : path;
  if (std::filesystem::exists(file, ignored)) {
    return Tokenizer(ConfigFile(file));
  }
  if (!std::filesystem::exists(path / "vocab.txt", ignored)) {
    refuse(file, "is missing");
  }
  return Tokenizer(ConfigFile(path / "vocab.txt", bertTokenizerOf));
}

void Tokenizer::readAddedTokens(const ConfigFile& file) {
  for (const ConfigFile& entry : file.sections("added_tokens")) {
    entry.allowOnly("single_word", {"false"});
    const AddedToken token{
        static_cast<Token>(entry.count("id", std::numeric_limits<Token>::max(), {}, 0)),
        entry.flag("lstrip"), entry.flag("rstrip")};
    const std::string content = texts_[token.id] = entry.text("content");
    if (entry.flag("normalized")) {
      afterNormalizing_.bySpelling[normalizer_.apply(content)] = token;
    } else {
      beforeNormalizing_.bySpelling[content] = token;
    }
  }
}

void Tokenizer::readPostProcessor(const ConfigFile& step) {
  const auto idOf = [](const nlohmann::json& id) {
    return static_cast<Token>(wholeNumber(id, std::numeric_limits<Token>::max()));
  };
  if (step.has("cls") && step.has("sep")) {
    opening_.push_back(idOf(step.find("cls")->at(1)));
    closing_.push_back(idOf(step.find("sep")->at(1)));
  } else if (step.has("single") && step.has("special_tokens")) {
    std::vector<Token>* side = &opening_;
    for (const nlohmann::json& piece : *step.find("single")) {
      if (piece.contains("Sequence")) {
        side = &closing_;
      } else {
        const std::string name = piece.at("SpecialToken").at("id");
        std::ranges::transform(step.find("special_tokens")->at(name).at("ids"),
                               std::back_inserter(*side), idOf);
      }
    }
  }
}

void Tokenizer::AddedTokens::encode(std::string_view text, std::vector<Token>& tokens,
                                    const OnText& onText) const {
  std::size_t done = 0;
  bool stripsStart = false;
  const auto flush = [&](std::size_t end, bool stripsEnd) {
    std::string_view between = text.substr(done, end - done);
    between = stripsStart ? strippedOfSpace(between, true) : between;
    between = stripsEnd ? strippedOfSpace(between, false) : between;
    if (!between.empty()) {
      onText(between, done == 0);
    }
  };
  for (std::size_t at = 0; at < text.size() && !bySpelling.empty();) {
    if (const Entry* found = longestAt(text.substr(at))) {
      flush(at, found->second.stripsLeft);
      tokens.push_back(found->second.id);
      stripsStart = found->second.stripsRight;
      done = at += found->first.size();
    } else {
      ++at;
    }
  }
  flush(text.size(), false);
}

const Tokenizer::AddedTokens::Entry* Tokenizer::AddedTokens::longestAt(
    std::string_view text) const {
  const Entry* longest = nullptr;
  for (std::size_t size = 1; size <= text.size(); ++size) {
    const auto first = bySpelling.lower_bound(text.substr(0, size));
    if (first == bySpelling.end() || !first->first.starts_with(text.substr(0, size))) {
      break;
    }
    longest = first->first.size() == size ? &*first : longest;
  }
  return longest;
}

std::vector<Token> Tokenizer::encode(std::string_view text, bool continues) const {
  using enum PreTokenizer::Position;
  std::vector<Token> tokens;
  beforeNormalizing_.encode(text, tokens, [&](std::string_view raw, bool isFirst) {
    const auto encodeWords = [&](std::string_view plain, bool isFirstOfRaw) {
      const PreTokenizer::Position atStart = continues ? Continued : Start;
      for (const std::string& word : preTokenizer_.wordsOf(
               std::string(plain), isFirst && isFirstOfRaw ? atStart : AfterAddedToken)) {
        model_->encode(word, tokens);
      }
    };
    afterNormalizing_.encode(normalizer_.apply(raw, continues && isFirst), tokens, encodeWords);
  });
  return tokens;
}

std::vector<Token> Tokenizer::encodeExample(std::string_view text, std::size_t longest) const {
  std::vector<Token> tokens = encode(text);
  tokens.insert(tokens.begin(), opening_.begin(), opening_.end());
  tokens.resize(std::min(tokens.size(), longest - std::min(longest, closing_.size())));
  tokens.insert(tokens.end(), closing_.begin(), closing_.end());
  return tokens;
}

std::string Tokenizer::textOf(Token token) const {
  const auto found = texts_.find(token);
  return found != texts_.end() ? found->second : "";
}

}  // namespace taper
