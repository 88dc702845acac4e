#pragma once

// What the JSON files in a checkpoint's folder say of its quantization.

#include <nlohmann/json.hpp>

#include "datasets/conventions/quantized/tiled_numbers.h"

namespace taper {

/// One way of storing weights that a config describes. An optional is empty if it is not stated.
struct WeightScheme {
  std::optional<std::size_t> bits;
  std::optional<Tile> tile;
  bool isFloat = false;
  bool hasZeroPoint = false;
};

class QuantizationConfig {
public:
  /// Makes the empty config of a folder that has none.
  QuantizationConfig() = default;
  explicit QuantizationConfig(const Path& folder);

  /// Whether the folder's files say that the model is quantized.
  bool isPresent() const { return isPresent_; }
  /// Returns why the config cannot be read, or "" if it can.
  const std::string& failure() const { return failure_; }
  /// Returns the `quant_method`, such as "gptq", or "" if none is stated. Ascend's tools give each
  /// weight a method of its own, such as "W8A8".
  std::string methodFor(const std::string& weight) const;
  /// Returns the content of Ascend's quant_model_description.json, or null.
  const nlohmann::json& description() const { return weightTypes_; }
  /// A mixed-precision model has several schemes. If there are any, each weight must fit one.
  const std::vector<WeightScheme>& schemes() const { return schemes_; }

  /// Returns the quantization settings as a JSON object, which is empty without a config.
  const nlohmann::json& keys() const { return keys_; }
  const std::string& modelType() const { return modelType_; }
  /// Returns the model's `hidden_size`, or 0 if it is not stated.
  std::size_t width() const { return width_; }

private:
  void readModel(const nlohmann::json& model);
  void readOtherFiles(const Path& folder);

  bool isPresent_ = false;
  std::string failure_;
  std::string method_;
  nlohmann::json keys_ = nlohmann::json::object();
  nlohmann::json weightTypes_ = nlohmann::json::object();
  std::vector<WeightScheme> schemes_;
  std::string modelType_;
  std::size_t width_ = 0;
};

/// Whether a method is one of Ascend's types of weight, such as "W8A8".
inline bool isAscendType(const std::string& method) {
  return method.starts_with('W');
}

/// Returns a method's usual spelling, such as "GPTQ" for "gptq". An unknown one stays as it is.
std::string methodLabel(const std::string& method);

}  // namespace taper
