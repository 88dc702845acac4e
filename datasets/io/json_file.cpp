#include "datasets/io/json_file.h"

#include <iconv.h>
#include <nlohmann/json.hpp>

namespace taper {
namespace {

constexpr std::size_t kMaxFileBytes = 100'000'000;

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

std::string jsonCause(const std::exception& error) {
  const std::string_view message = error.what();
  const std::size_t code = message.find("] ");
  return std::string(message.substr(code == std::string_view::npos ? 0 : code + 2, 200));
}

nlohmann::json parseJson(std::string_view text, const Path& path) {
  try {
    return nlohmann::json::parse(text, nullptr, true, /*ignore_comments=*/true);
  } catch (const nlohmann::json::exception& error) {
    refuse(path, "has invalid JSON: " + jsonCause(error));
  }
}

nlohmann::json readJsonFile(const Path& path) {
  const File file = File::open(path);
  if (file.stamp().size > kMaxFileBytes) {
    refuse(path, "is too large to be a JSON file that Taper reads");
  }
  const std::string text = file.readText(0, kMaxFileBytes);
  const bool wide = text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF");
  return parseJson(wide ? fromUtf16(text, path) : text, path);
}

std::string jsonText(const nlohmann::ordered_json& value, int indent) {
  return value.dump(indent, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace taper
