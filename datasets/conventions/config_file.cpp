#include "datasets/conventions/config_file.h"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "datasets/readers/readers.h"

namespace taper {

ConfigFile::ConfigFile(const Path& path, nlohmann::json (*read)(const Path&)) : path_(path) {
  refuseLfsPointer(File::open(path));
  json_ = std::make_shared<const nlohmann::json>(read(path));
  if (!json_->is_object()) {
    refuse(path, "must hold a JSON object");
  }
}

ConfigFile::ConfigFile(const ConfigFile& parent, const char* key, const nlohmann::json& object)
    : path_(parent.path_),
      prefix_(parent.prefix_ + key + "."),
      json_(parent.json_, &object),
      takesAnyOption_(parent.takesAnyOption_) {
  if (!object.is_object()) {
    parent.refuseKey(key, "must be an object");
  }
}

const nlohmann::json* ConfigFile::find(const char* key) const {
  seen_->insert(key);
  const auto found = json_->find(key);
  return found == json_->end() || found->is_null() ? nullptr : &*found;
}

bool ConfigFile::isNull(const char* key) const {
  return !has(key) && json_->contains(key);
}

std::size_t ConfigFile::count(const char* key, std::size_t most,
                              std::optional<std::size_t> byDefault, std::size_t least) const {
  const nlohmann::json* value = find(key);
  if (value == nullptr && !byDefault) {
    refuse(path_, "lacks " + prefix_ + key);
  }
  if (value != nullptr && (!value->is_number_unsigned() || *value < least || *value > most)) {
    refuseKey(key, fmt::format("must be a whole number from {} to {}", least, most));
  }
  return value != nullptr ? value->get<std::size_t>() : *byDefault;
}

double ConfigFile::positive(const char* key, std::optional<double> byDefault) const {
  const nlohmann::json* value = find(key);
  if (value == nullptr ? !byDefault : !value->is_number() || *value < 1e-30 || *value > 1e30) {
    refuseKey(key, "must be a positive number");
  }
  return value != nullptr ? value->get<double>() : *byDefault;
}

double ConfigFile::number(const char* key, double byDefault) const {
  const nlohmann::json* value = find(key);
  if (value != nullptr && !value->is_number()) {
    refuseKey(key, "must be a number");
  }
  return value != nullptr ? value->get<double>() : byDefault;
}

std::vector<double> ConfigFile::numbers(const char* key) const {
  const nlohmann::json* value = find(key);
  std::vector<double> result;
  for (const nlohmann::json& entry : value != nullptr ? *value : nlohmann::json::array()) {
    if (!entry.is_number()) {
      refuseKey(key, "must be a list of numbers");
    }
    result.push_back(entry.get<double>());
  }
  return result;
}

bool ConfigFile::flag(const char* key, bool byDefault) const {
  const nlohmann::json* value = find(key);
  if (value != nullptr && !value->is_boolean()) {
    refuseKey(key, "must be true or false");
  }
  return value != nullptr ? value->get<bool>() : byDefault;
}

std::string ConfigFile::text(const char* key, std::optional<std::string> byDefault) const {
  const nlohmann::json* value = find(key);
  if (value == nullptr && !byDefault) {
    refuse(path_, "has no " + prefix_ + key);
  }
  if (value != nullptr && !value->is_string()) {
    refuseKey(key, "must be a string");
  }
  return value != nullptr ? value->get<std::string>() : std::move(*byDefault);
}

std::optional<ConfigFile> ConfigFile::section(const char* key) const {
  const nlohmann::json* value = find(key);
  return value != nullptr ? std::optional(ConfigFile(*this, key, *value)) : std::nullopt;
}

std::vector<ConfigFile> ConfigFile::sections(const char* key) const {
  std::vector<ConfigFile> result;
  if (const nlohmann::json* list = find(key)) {
    if (!list->is_array()) {
      refuseKey(key, "must be a list");
    }
    for (const nlohmann::json& entry : *list) {
      result.push_back(ConfigFile(*this, key, entry));
    }
  }
  return result;
}

void ConfigFile::allowOnly(const char* key, Keys values) const {
  const nlohmann::json* value = find(key);
  const auto matches = [value](const char* text) { return *value == nlohmann::json::parse(text); };
  if (value != nullptr && std::ranges::none_of(values, matches)) {
    unsupported(key);
  }
}

void ConfigFile::unsupported(const char* key, const std::string& advice) const {
  if (!takesAnyOption_) {
    refuseOption(key, advice);
  }
}

ConfigFile ConfigFile::forSizes() const {
  ConfigFile copy = *this;
  copy.takesAnyOption_ = true;
  return copy;
}

void ConfigFile::refuseOption(const char* key, const std::string& advice) const {
  constexpr std::size_t kLongest = 100;
  const nlohmann::json* value = find(key);
  std::string shown = value != nullptr ? value->dump(-1, ' ', true) : "null";
  shown = shown.size() > kLongest ? shown.substr(0, kLongest) + "…" : shown;
  refuseKey(key, fmt::format("is {}, which Taper does not implement{}{}", shown,
                             advice.empty() ? "" : "; ", advice));
}

void ConfigFile::refuseKey(const char* key, const std::string& cause) const {
  refuse(path_, prefix_ + key + " " + cause);
}

std::vector<std::string> ConfigFile::unreadKeys() const {
  std::vector<std::string> keys;
  for (const auto& [key, value] : json_->items()) {
    if (!value.is_null() && !seen_->contains(key)) {
      keys.push_back(key);
    }
  }
  return keys;
}

}  // namespace taper
