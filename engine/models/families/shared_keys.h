#pragma once

// These read the keys that several families have in common.

#include "engine/models/families/families.h"

namespace taper {

// These limits are far above any real model, and low enough that no byte count overflows.
constexpr std::size_t kMostLayers = 1024;
constexpr std::size_t kMostExperts = 1024;
constexpr std::size_t kMostExtent = std::size_t{1} << 20;
constexpr std::size_t kMostPositions = std::size_t{1} << 30;

Activation activationIn(const ConfigFile& config, const char* key, const char* byDefault);
/// Refuses a config that names any class but one with one of these endings.
void requireClass(const ConfigFile& config, std::initializer_list<std::string_view> endings,
                  const char* advice);
constexpr const char* kClassifiersOnly =
    "it runs this family as classifiers. In Python, taper.evaluate measures other heads";
/// Refuses the options of related architectures, unless the family has read them.
void refuseForeignOptions(const ConfigFile& config);

/// What a family's config class has for the keys that are left out.
struct DecoderDefaults {
  double epsilon = 1e-6;
  std::size_t headSize = 0;  ///< 0 stands for the width over the heads.
  bool tiesHead = false;
  const char* activationKey = "hidden_act";
  const char* activation = "silu";
};

/// Reads a language model with Llama's layers and names, but without its rotary positions or
/// biases.
TransformerShape decoderShape(const ConfigFile& config, const DecoderDefaults& defaults = {});
/// Gives the layers that `slides` picks a sliding window, unless `layer_types` picks others.
void setSlidingWindow(TransformerShape& shape, const ConfigFile& config, std::size_t window,
                      const std::function<bool(std::size_t layer)>& slides);
/// Reads `sliding_window`, for a family in which it covers every layer.
void setWindowOfAllLayers(TransformerShape& shape, const ConfigFile& config, std::size_t byDefault);
/// Reads Qwen's `use_sliding_window` and the keys that go with it.
void setQwenWindow(TransformerShape& shape, const ConfigFile& config);
/// Gives every layer experts of the FFN's kind, and reads how many each token takes.
void setExperts(TransformerShape& shape, const ConfigFile& config, std::size_t count,
                std::size_t hidden, std::size_t chosenByDefault);

/// The names that a family has for the sizes of an encoder.
struct EncoderKeys {
  const char* width = "hidden_size";
  const char* hidden = "intermediate_size";
  const char* layers = "num_hidden_layers";
  const char* heads = "num_attention_heads";
  const char* activation = "hidden_act";
};

/// Reads the layers of an encoder, which all have biases, and the classes that it tells apart.
TransformerShape encoderShape(const ConfigFile& config, const EncoderKeys& keys = {});
std::size_t classCountIn(const ConfigFile& config);

}  // namespace taper
