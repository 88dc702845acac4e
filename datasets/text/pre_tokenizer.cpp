#include "datasets/text/pre_tokenizer.h"

#include <algorithm>
#include <array>
#include <utility>

namespace taper {
namespace {

/// GPT-2's pattern for words, which the ByteLevel pre-tokenizer has built in.
constexpr const char* kWordPattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
constexpr const char* kPunctuation = R"([\p{P}$+<=>^`|~])";

std::string withSpacesAs(const std::string& space, std::string_view text) {
  std::string result;
  for (const char c : text) {
    c == ' ' ? result += space : result += c;
  }
  return result;
}

}  // namespace

PreTokenizer::PreTokenizer(const ConfigFile& file) {
  for (const ConfigFile& step : stepsIn(file, "pre_tokenizer", "pretokenizers")) {
    if (isByteLevel_) {
      step.refuseKey(
          "type", "is " + step.text("type") + " after ByteLevel, which Taper does not implement");
    }
    add(step);
  }
}

PreTokenizer::Behavior PreTokenizer::behaviorOf(const ConfigFile& step) {
  constexpr std::array<std::string_view, 5> kNames{"Isolated", "Removed", "MergedWithPrevious",
                                                   "MergedWithNext", "Contiguous"};
  const auto* found = std::ranges::find(kNames, step.text("behavior", "Isolated"));
  if (found == kNames.end()) {
    step.refuseOption("behavior");
  }
  return static_cast<Behavior>(found - kNames.begin());
}

void PreTokenizer::add(const ConfigFile& step) {
  const std::string type = step.text("type");
  Step own;
  if (type == "ByteLevel") {
    isByteLevel_ = true;
    own.space = " ";
    own.prependsAtStart = own.prependsElsewhere = step.flag("add_prefix_space", true);
    own.pattern =
        step.flag("use_regex", true) ? std::optional(Pattern(kWordPattern)) : std::nullopt;
  } else if (type == "Metaspace") {
    const std::string scheme =
        step.text("prepend_scheme", step.flag("add_prefix_space", true) ? "always" : "never");
    own.space = step.text("replacement", "▁");
    own.prependsAtStart = scheme != "never";
    own.prependsElsewhere = scheme == "always";
    own.behavior = Behavior::MergedWithNext;
    own.pattern =
        step.flag("split", true) ? std::optional(Pattern::literal(own.space)) : std::nullopt;
  } else if (type == "Digits") {
    own.pattern.emplace(step.flag("individual_digits") ? R"(\p{N})" : R"(\p{N}+)");
  } else if (type == "Split") {
    own.pattern = Pattern::of(step);
    own.behavior = behaviorOf(step);
    own.inverts = step.flag("invert");
  } else if (type == "Punctuation") {
    own.pattern.emplace(kPunctuation);
    own.behavior = behaviorOf(step);
  } else if (type == "WhitespaceSplit" || type == "BertPreTokenizer") {
    own.pattern.emplace(R"(\s+)");
    own.behavior = Behavior::Removed;
  } else {
    step.refuseOption("type");
  }
  steps_.push_back(own);
  if (type == "BertPreTokenizer") {
    steps_.push_back({Pattern(kPunctuation)});
  }
}

void PreTokenizer::Step::split(std::string_view text, std::vector<std::string>& words) const {
  using enum Behavior;
  if (!pattern) {
    words.emplace_back(text);
    return;
  }
  std::optional<bool> matched;  // Whether the piece before was a match.
  for (const Pattern::Piece& piece : pattern->split(text)) {
    const bool matches = piece.matches != inverts;
    const bool joins = (behavior == MergedWithPrevious && matches && matched == false) ||
                       (behavior == MergedWithNext && !matches && matched == true) ||
                       (behavior == Contiguous && matched == matches);
    if (joins) {
      words.back() += piece.text;
    } else if (behavior != Removed || !matches) {
      words.emplace_back(piece.text);
    }
    matched = matches;
  }
}

std::vector<std::string> PreTokenizer::wordsOf(std::string text, Position position) const {
  std::vector<std::string> words{std::move(text)};
  for (const Step& step : steps_) {
    bool prepends = position == Position::Start
                        ? step.prependsAtStart
                        : position == Position::AfterAddedToken && step.prependsElsewhere;
    for (std::string& word : std::exchange(words, {})) {
      if (!step.space.empty()) {
        word = withSpacesAs(step.space, word);
        word.insert(0, prepends && !word.starts_with(step.space) ? step.space : "");
      }
      step.split(word, words);
      prepends = step.prependsElsewhere;
    }
  }
  return words;
}

}  // namespace taper
