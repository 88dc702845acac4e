#pragma once

// The JSON of the small structs in a checkpoint.

#include <limits>
#include <type_traits>

#include <nlohmann/json.hpp>

#include "datasets/io/json_file.h"
#include "engine/training/training.h"

namespace taper {

/// The JSON library's `get_to`, but a number that its field cannot hold is an error.
template <class Value>
void readStored(const nlohmann::json& json, Value& value) {
  if constexpr (std::is_enum_v<Value>) {
    std::underlying_type_t<Value> number = 0;
    readStored(json, number);
    value = static_cast<Value>(number);
  } else if constexpr (std::is_unsigned_v<Value>) {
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

#define TAPER_WRITE_FIELD(field) json[#field] = value.field;
#define TAPER_READ_FIELD(field) readStored(json.at(#field), value.field);
#define TAPER_STORED_FIELDS(Type, ...)                                        \
  inline void to_json(nlohmann::json& json, const Type& value) {              \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(TAPER_WRITE_FIELD, __VA_ARGS__)) \
  }                                                                           \
  inline void from_json(const nlohmann::json& json, Type& value) {            \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(TAPER_READ_FIELD, __VA_ARGS__))  \
  }

// NOLINTBEGIN(readability-identifier-naming): the JSON library names these functions.
TAPER_STORED_FIELDS(LossScaler, scale, cleanSteps, windowIndex, increases, decreasesInARow)
TAPER_STORED_FIELDS(LayerGuard, amax, norm, seen, stepsLeft)
TAPER_STORED_FIELDS(RunState, updates, lossScaler, guards, seen)
TAPER_STORED_FIELDS(MeasuredMemory, byUse, peak)
TAPER_STORED_FIELDS(PlannedChange, step, choices)
TAPER_STORED_FIELDS(Mark, step, kind, text)
// NOLINTEND(readability-identifier-naming)

#undef TAPER_STORED_FIELDS
#undef TAPER_READ_FIELD
#undef TAPER_WRITE_FIELD

}  // namespace taper
