#include "datasets/io/json_file.h"

#include <nlohmann/json.hpp>

#include "datasets/io/text_file.h"

namespace taper {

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
  return parseJson(readTextFile(path, 100'000'000, "a JSON file"), path);
}

std::string jsonText(const nlohmann::ordered_json& value, int indent) {
  return value.dump(indent, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace taper
