#include "datasets/io/text_file.h"

#include <fmt/core.h>
#include <iconv.h>

namespace taper {
namespace {

constexpr std::size_t kTextPiece = std::size_t{1} << 16;

/// Windows PowerShell redirects into UTF-16. Returns how many bytes it took, which leaves out half
/// a character at the end.
std::size_t appendUtf16(std::string piece, const char* encoding, std::string& text) {
  std::string converted(2 * piece.size(), '\0');
  char* input = piece.data();
  char* output = converted.data();
  std::size_t inputLeft = piece.size();
  std::size_t outputLeft = converted.size();
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) != -1) {
    iconv(converter, &input, &inputLeft, &output, &outputLeft);
    iconv_close(converter);
  }
  text.append(converted.data(), output);
  return piece.size() - inputLeft;
}

}  // namespace

TextReader::TextReader(const Path& path) : file_(File::open(path)), size_(file_.stamp().size) {
  const std::string head = file_.readText(0, 3);
  if (head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF")) {
    utf16_ = head[0] == '\xFF' ? "UTF-16LE" : "UTF-16BE";
    offset_ = 2;
  } else if (head == "\xEF\xBB\xBF") {
    offset_ = head.size();
  }
}

bool TextReader::appendTo(std::string& text) {
  std::string piece = file_.readText(offset_, kTextPiece);
  if (piece.empty()) {
    return false;
  }
  if (utf16_ == nullptr) {
    offset_ += piece.size();
    text += piece;
    return true;
  }
  const std::size_t taken = appendUtf16(std::move(piece), utf16_, text);
  if (taken == 0) {
    refuse(file_.path(), "is not valid UTF-16; save it as UTF-8");
  }
  offset_ += taken;
  return true;
}

double TextReader::shareRead() const {
  return offset_ < size_ ? static_cast<double>(offset_) / static_cast<double>(size_) : 1;
}

std::string readTextFile(const Path& path, std::size_t mostBytes, std::string_view kind) {
  const std::size_t size = File::open(path).stamp().size;
  if (size > mostBytes) {
    refuse(path, fmt::format("is too large to be {}: Taper reads up to {} MB", kind,
                             mostBytes / 1'000'000));
  }
  std::string text;
  text.reserve(size);
  for (TextReader reader(path); reader.appendTo(text);) {
  }
  return text;
}

}  // namespace taper
