#pragma once

#include <optional>

#include "engine/memory/outlines.h"

namespace taper {

/// As `namedModel` takes them.
std::vector<std::string> modelNames();

/// One of those, or a Hugging Face config.json or its folder. Nothing for ResNet-50, which is no
/// language model. The context is the model's usual one, and 4096 at most. Throws InputError.
struct NamedModel {
  std::string title;
  std::optional<TransformerShape> shape;
  bool flash = false;  ///< Whether it usually trains with FlashAttention.
};

NamedModel namedModel(const std::string& nameOrPath);

}  // namespace taper
