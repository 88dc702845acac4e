#include "datasets/io/text_file.h"

#include <fmt/core.h>
#include <iconv.h>

namespace taper {
namespace {

/// Windows PowerShell redirects into UTF-16.
std::string fromUtf16(std::string text, const Path& path) {
  std::string converted(2 * text.size(), '\0');
  char* input = text.data();
  char* output = converted.data();
  std::size_t inputLeft = text.size();
  std::size_t outputLeft = converted.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) != -1) {
    iconv(converter, &input, &inputLeft, &output, &outputLeft);
    iconv_close(converter);
  }
  if (inputLeft != 0) {
    refuse(path, "is not valid UTF-16; save it as UTF-8");
  }
  converted.resize(converted.size() - outputLeft);
  return converted;
}

}  // namespace

std::string readTextFile(const Path& path, std::size_t mostBytes, std::string_view kind) {
  const File file = File::open(path);
  if (file.stamp().size > mostBytes) {
    refuse(path, fmt::format("is too large to be {}: Taper reads up to {} MB", kind,
                             mostBytes / 1'000'000));
  }
  std::string text = file.readText(0, file.stamp().size);
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    return fromUtf16(std::move(text), path);
  }
  text.erase(0, text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
  return text;
}

}  // namespace taper
