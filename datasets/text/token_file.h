#pragma once

#include "datasets/io/byte_source.h"
#include "datasets/text/tokenizer.h"

namespace taper {

/// How the text of a file is taken.
struct TextOptions {
  /// Whether CRLF stays. Otherwise it is read as LF, as Python reads a text: models find a CR
  /// unusual.
  bool keepsLineEnds = false;
  /// Whether a JSONL or CSV file gives the texts of its records, with a blank line between them.
  bool readsRecords = true;
  std::vector<std::string> columns;  ///< See `forEachTextRecord`.
};

/// A text's token ids. They are kept in a temporary file, so that memory does not grow with them.
class TokenFile {
public:
  /// Tokenizes a text with the tokenizer of `Tokenizer::open`, or reads an array of ids row by row,
  /// which needs none. Throws InputError, also for an id that is not below `vocabulary`.
  TokenFile(const Path& data, const Path& tokenizer, std::size_t vocabulary,
            const TextOptions& options, const Job& job);

  std::size_t size() const { return size_; }
  std::vector<Token> read(IndexRange range) const;
  /// Returns the tokenizer, or null if the file had ids.
  const Tokenizer* tokenizer() const { return tokenizer_ ? &*tokenizer_ : nullptr; }
  /// Returns the name of the column that the texts came from, or "" if the file has no records.
  const std::string& column() const { return column_; }

private:
  void append(std::span<const Token> tokens);
  /// Tokenizes and erases the start of `text`, up to a safe cut before `end`, or all of it if
  /// `isLast`.
  void take(std::string& text, std::size_t end, bool isLast);
  void readIds(const Job& job);
  void readText(const Job& job);
  void readRecords(const Job& job);

  Path data_;
  std::size_t vocabulary_;
  TextOptions options_;
  std::optional<Tokenizer> tokenizer_;
  std::string column_;
  File file_;
  std::size_t size_ = 0;
  bool hasStarted_ = false;
};

/// Whether a file holds arrays, not text.
bool holdsArrays(const Path& path);

}  // namespace taper
