#pragma once

// A struct that is saved lists its members once, in a static `visitFields(self, visit)` that calls
// `visit(key, member)` for each. That one list then serves for writing and for reading its JSON.

#include <limits>
#include <type_traits>

#include <nlohmann/json.hpp>

#include "datasets/io/json_file.h"

namespace taper {

/// Works like the JSON library's `get_to`, but throws for a number that its field cannot hold.
template <class Value>
void readStored(const nlohmann::json& json, Value& value) {
  if constexpr (std::is_enum_v<Value>) {
    std::underlying_type_t<Value> number = 0;
    readStored(json, number);
    value = static_cast<Value>(number);
  } else if constexpr (std::is_unsigned_v<Value> && !std::is_same_v<Value, bool>) {
    value = static_cast<Value>(wholeNumber(json, std::numeric_limits<Value>::max()));
  } else if constexpr (requires { requires std::is_unsigned_v<typename Value::value_type>; } &&
                       !std::is_same_v<Value, std::string>) {
    if constexpr (requires { value.resize(0); }) {
      value.resize(json.get_ref<const nlohmann::json::array_t&>().size());
    }
    for (std::size_t index = 0; index < value.size(); ++index) {
      readStored(json.at(index), value[index]);
    }
  } else {
    json.get_to(value);
  }
}

template <class Value>
concept HasStoredFields =
    requires(Value value) { Value::visitFields(value, [](const char*, auto&) {}); };

// NOLINTBEGIN(readability-identifier-naming): the JSON library names these functions.
template <HasStoredFields Value>
void to_json(nlohmann::json& json, const Value& value) {
  Value::visitFields(value, [&json](const char* key, const auto& member) { json[key] = member; });
}

template <HasStoredFields Value>
void from_json(const nlohmann::json& json, Value& value) {
  Value::visitFields(value,
                     [&json](const char* key, auto& member) { readStored(json.at(key), member); });
}
// NOLINTEND(readability-identifier-naming)

}  // namespace taper
