#include "datasets/text/normalizer.h"
#include "datasets/text/word_model.h"

namespace taper {
namespace {

/// BERT's WordPiece: it takes the longest piece that a word starts with, again and again.
class WordPieces final : public WordModel {
public:
  explicit WordPieces(const ConfigFile& model)
      : WordModel(model),
        prefix_(model.text("continuing_subword_prefix", "##")),
        longestWord_(model.count("max_input_chars_per_word", 1000, 100)) {
    const std::optional<Token> unknown = tokenOf(model.text("unk_token", "[UNK]"));
    if (!unknown) {
      model.refuseKey("unk_token", "is not in the vocabulary");
    }
    unknown_ = *unknown;
  }

  void encode(std::string_view word, std::vector<Token>& tokens) const override {
    std::vector<std::size_t> cuts{0};
    forEachCharacter(word,
                     [&cuts](std::string_view own) { cuts.push_back(cuts.back() + own.size()); });
    const std::size_t before = tokens.size();
    const std::size_t length = cuts.size() - 1;
    for (std::size_t begin = 0; begin < length;) {
      std::size_t end = length > longestWord_ ? begin : length;
      std::optional<Token> piece;
      while (end > begin &&
             !(piece = tokenOf((begin > 0 ? prefix_ : "") +
                               std::string(word.substr(cuts[begin], cuts[end] - cuts[begin]))))) {
        --end;
      }
      if (!piece) {
        tokens.resize(before);
        tokens.push_back(unknown_);
        return;
      }
      tokens.push_back(*piece);
      begin = end;
    }
  }

  std::string textOf(const std::string& spelling) const override {
    return spelling.starts_with(prefix_) ? spelling.substr(prefix_.size()) : " " + spelling;
  }

private:
  std::string prefix_;
  std::size_t longestWord_;
  Token unknown_ = 0;
};

}  // namespace

std::unique_ptr<WordModel> makeWordPieces(const ConfigFile& model) {
  return std::make_unique<WordPieces>(model);
}

}  // namespace taper
