#include "datasets/text/token_file.h"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "datasets/io/spool.h"
#include "datasets/io/text_file.h"
#include "datasets/open/open_dataset.h"
#include "datasets/readers/readers.h"
#include "datasets/tensor/tensor_data.h"
#include "datasets/text/text_records.h"
#include "kernels/base/input_error.h"
#include "kernels/cpu/value_reader.h"

namespace taper {
namespace {

constexpr std::size_t kLongestCharacter = 4;

/// Finds a place near the end where cutting the text does not change its tokens, or returns 0.
/// Tokenizers differ in where they cut, so it tests places next to white space on the nearby text.
std::size_t safeCut(std::string_view text, const Tokenizer& tokenizer) {
  constexpr std::size_t kReach = 256;
  constexpr int kMostTries = 64;
  const auto characterAt = [text](std::size_t at) {
    while (at > 0 && (text[at] & 0xC0) == 0x80) {
      --at;
    }
    return at;
  };
  const auto isSpace = [text](std::size_t at) {
    return static_cast<unsigned char>(text[at]) <= ' ';
  };
  int tries = 0;
  for (std::size_t cut = text.size() - std::min(text.size(), kReach + 1);
       cut > kReach && tries < kMostTries; --cut) {
    if (isSpace(cut) == isSpace(cut - 1)) {
      continue;
    }
    ++tries;
    const std::size_t begin = characterAt(cut - kReach);
    const std::size_t end = characterAt(cut + kReach);
    std::vector<Token> apart = tokenizer.encode(text.substr(begin, cut - begin), true);
    std::ranges::copy(tokenizer.encode(text.substr(cut, end - cut), true),
                      std::back_inserter(apart));
    if (apart == tokenizer.encode(text.substr(begin, end - begin), true)) {
      return cut;
    }
  }
  return 0;
}

}  // namespace

// GGUF is excluded, since a text can start with that word.
bool holdsArrays(const Path& path) {
  const Reader* reader = readerFor(File::open(path));
  return reader != nullptr && reader->name != "gguf";
}

TokenFile::TokenFile(const Path& data, const Path& tokenizer, std::size_t vocabulary,
                     const TextOptions& options, const Job& job)
    : data_(data), vocabulary_(vocabulary), options_(options), file_(temporaryFile(0)) {
  if (holdsArrays(data)) {
    readIds(job);
    return;
  }
  try {
    tokenizer_ = Tokenizer::open(tokenizer);
  } catch (const InputError& error) {
    throw InputError(std::string(error.what()) +
                     "; give token ids in a .npy file in place of the text");
  }
  if (options.readsRecords && holdsTextRecords(data)) {
    readRecords(job);
  } else {
    readText(job);
  }
}

std::vector<Token> TokenFile::read(IndexRange range) const {
  std::vector<Token> tokens(range.size());
  file_.read(range.begin * sizeof(Token), std::as_writable_bytes(std::span(tokens)));
  return tokens;
}

void TokenFile::append(std::span<const Token> tokens) {
  const auto stray = std::ranges::find_if(tokens, [this](Token id) { return id >= vocabulary_; });
  if (stray != tokens.end()) {
    refuse(data_, fmt::format("token {} has id {}, but the model's vocabulary has only {}",
                              size_ + (stray - tokens.begin()), *stray, vocabulary_));
  }
  file_.write(size_ * sizeof(Token), std::as_bytes(tokens));
  size_ += tokens.size();
}

void TokenFile::readIds(const Job& job) {
  const Dataset dataset = openDataset({{data_}}, job);
  const Tensor& tensor =
      dataset.tensors.size() == 1 ? dataset.tensors.front() : tensorNamed(dataset, "input_ids");
  if (!tensor.type.isInteger()) {
    refuse(data_, "holds " + tensor.typeName() + ", but token ids are integers");
  }
  const auto mask = std::ranges::find(dataset.tensors, "attention_mask", &Tensor::name);
  if (mask != dataset.tensors.end() && mask->shape != tensor.shape) {
    refuse(data_, "has an attention_mask in another shape than its input_ids");
  }
  ValueReader reader(openTensor(tensor, job).values());
  std::optional<ValueReader> maskReader;
  if (mask != dataset.tensors.end()) {
    maskReader.emplace(openTensor(*mask, job).values());
  }
  const IndexRange all{0, tensor.count()};
  all.forEachPiece(kChunk, [&](IndexRange chunk) {
    job.check();
    std::vector<Token> tokens;
    // Float32 is exact far beyond any vocabulary.
    const std::span<const float> ids = reader.floats(chunk);
    const std::span<const float> seen = maskReader ? maskReader->floats(chunk) : ids.first(0);
    for (std::size_t place = 0; place < ids.size(); ++place) {
      const float id = ids[place];
      if (!seen.empty() && seen[place] == 0) {
        continue;
      }
      if (id < 0 || id >= 0x1p24F) {
        refuse(data_, fmt::format("token {} has id {}, which no vocabulary has",
                                  size_ + tokens.size(), id));
      }
      tokens.push_back(static_cast<Token>(id));
    }
    append(tokens);
    job.report(all.shareUpTo(chunk.end));
  });
}

void TokenFile::take(std::string& text, std::size_t end, bool isLast) {
  const std::string part = text.substr(0, isLast ? end : safeCut({text.data(), end}, *tokenizer_));
  append(tokenizer_->encode(options_.keepsLineEnds ? part : withLineFeeds(part), hasStarted_));
  hasStarted_ |= !part.empty();
  text.erase(0, part.size());
}

void TokenFile::readText(const Job& job) {
  TextReader reader(data_);
  std::string text;
  std::size_t valid = 0;
  std::size_t lines = 1;
  for (bool more = true; more;) {
    job.check();
    more = reader.appendTo(text);
    const std::string_view added = std::string_view(text).substr(valid);
    const std::size_t length = validUtf8Length(added);
    lines += std::ranges::count(added.substr(0, length), '\n');
    const std::size_t rest = added.size() - length;
    if (rest >= (more ? kLongestCharacter : 1)) {
      refuse(data_, fmt::format("is not UTF-8 text, from line {} on; save it as UTF-8", lines));
    }
    take(text, valid + length, !more);
    valid = text.size() - rest;
    job.report(reader.shareRead());
  }
}

void TokenFile::readRecords(const Job& job) {
  constexpr std::size_t kPiece = std::size_t{1} << 16;
  std::string text;
  std::size_t due = kPiece;
  const char* separator = "";
  column_ = forEachTextRecord(data_, options_.columns, job, [&](const TextRecord& record) {
    text += std::exchange(separator, "\n\n") + record.text;
    if (text.size() > due) {
      take(text, text.size(), false);
      due = text.size() + kPiece;
    }
  });
  take(text, text.size(), true);
}

}  // namespace taper
