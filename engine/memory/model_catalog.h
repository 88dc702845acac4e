#pragma once

#include <variant>

#include "engine/memory/outlines.h"

namespace taper {

/// Returns the names of the built-in models, as `namedModel` takes them.
std::vector<std::string> modelNames();

/// `namedModel` takes a built-in name, or a Hugging Face config.json or its folder, and throws
/// InputError. The context is the model's own, up to 4096.
struct NamedModel {
  std::string title;
  std::variant<TransformerShape, ResNetShape> shape;
  bool flash = false;  ///< Whether it usually trains with FlashAttention.
};

NamedModel namedModel(const std::string& nameOrPath);

/// Returns the shape with the trainer's names, which quantizes an input once for all the layers
/// that take it.
TransformerShape withTrainersNames(TransformerShape shape);

}  // namespace taper
