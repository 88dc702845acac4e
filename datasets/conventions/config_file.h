#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "datasets/io/file.h"
#include "datasets/io/json_file.h"

namespace taper {

/// An object in another tool's JSON file, such as a config.json. A key that is null counts as
/// missing. Every call throws InputError, with the file and the key, for a value that cannot be
/// used.
class ConfigFile {
public:
  using Keys = std::initializer_list<const char*>;

  explicit ConfigFile(const Path& path, nlohmann::json (*read)(const Path&) = readJsonFile);

  const Path& path() const { return path_; }
  /// Returns the key's value, or null if the key is missing.
  const nlohmann::json* find(const char* key) const;
  bool has(const char* key) const { return find(key) != nullptr; }
  /// Whether the key is written as null, which matters for the few whose default is not null.
  bool isNull(const char* key) const;

  /// Reads a whole number from `least` to `most`. The key is required if there is no `byDefault`.
  std::size_t count(const char* key, std::size_t most, std::optional<std::size_t> byDefault = {},
                    std::size_t least = 1) const;
  double positive(const char* key, std::optional<double> byDefault = {}) const;
  /// Reads any finite number, or a list of them. A single number counts as a list of one.
  double number(const char* key, double byDefault) const;
  std::vector<double> numbers(const char* key) const;
  bool flag(const char* key, bool byDefault = false) const;
  std::string text(const char* key, std::optional<std::string> byDefault = {}) const;
  std::optional<ConfigFile> section(const char* key) const;
  std::vector<ConfigFile> sections(const char* key) const;

  /// Throws unless the key is missing or has one of `values`, which are given as JSON text.
  void allowOnly(const char* key, Keys values = {}) const;
  /// Works like `refuseOption`, for an option that changes no tensor's size.
  void unsupported(const char* key, const std::string& advice = "") const;
  /// Returns a copy whose `allowOnly` and `unsupported` never throw, for reading only sizes.
  ConfigFile forSizes() const;
  /// Throws that Taper does not implement the key's value. `advice` may name alternatives.
  [[noreturn]] void refuseOption(const char* key, const std::string& advice = "") const;
  [[noreturn]] void refuseKey(const char* key, const std::string& cause) const;

  /// Marks keys that are known to change nothing, so that `unreadKeys` leaves them out.
  void ignoreKeys(Keys keys) const { seen_->insert(keys.begin(), keys.end()); }
  /// Returns the keys that no call has asked for.
  std::vector<std::string> unreadKeys() const;

private:
  ConfigFile(const ConfigFile& parent, const char* key, const nlohmann::json& object);

  Path path_;
  std::string prefix_;  ///< The path of this object, which goes before keys in messages.
  std::shared_ptr<const nlohmann::json> json_;
  bool takesAnyOption_ = false;
  std::shared_ptr<std::set<std::string>> seen_ = std::make_shared<std::set<std::string>>();
};

}  // namespace taper
