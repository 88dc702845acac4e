#pragma once

#include <functional>
#include <memory>
#include <string>

namespace taper {

/// Cuts valid UTF-8 at both ends of each match of a regular expression. For one thread at a time.
class TextSplitter {
public:
  using OnPiece = std::function<void(std::string_view piece)>;

  /// `pattern` is as the tokenizers library reads it. Throws InputError if it does not compile.
  explicit TextSplitter(std::string_view pattern);

  /// The pattern that matches just this text.
  static std::string literal(std::string_view text);

  /// No piece is empty. Throws InputError if matching takes too long.
  void split(std::string_view text, const OnPiece& onPiece) const;

private:
  struct Compiled;

  std::shared_ptr<Compiled> compiled_;
};

}  // namespace taper
