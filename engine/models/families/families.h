#pragma once

// A family is one file that maps a Hugging Face config.json and a checkpoint's names onto shared
// layers. It obeys each key that changes the arithmetic, or refuses it by name with InputError.

#include <variant>

#include "datasets/conventions/config_file.h"
#include "engine/network/transformer_shape.h"

namespace taper {

using ModelShape = std::variant<TransformerShape, MixerShape, ResNetShape>;

/// What a config says of a model and of its checkpoint.
struct Architecture {
  ModelShape shape;
  bool storesTransposed = false;  ///< Whether the blocks' matrices are [in, out], as GPT-2's are.
  /// The start of the names of any tensors that transformers leaves out too.
  std::vector<std::string> unusedPrefixes;
  /// The token that each window must start with, for a model that was never trained without it.
  std::optional<std::uint32_t> startToken;
};

struct Family {
  std::string_view type;  ///< The config's `model_type`.
  const char* label;
  Architecture (*read)(const ConfigFile&);
  /// Whether its published configs name code of their own, for which transformers has its own twin.
  bool mayNameCode = false;
};

/// Throws InputError, which lists the known families, for any other.
const Family& familyOf(const ConfigFile& config);

Architecture readBert(const ConfigFile& config);
Architecture readDeepseekV3(const ConfigFile& config);
Architecture readDistilBert(const ConfigFile& config);
Architecture readGemma3(const ConfigFile& config);
Architecture readGlm4(const ConfigFile& config);
Architecture readGpt2(const ConfigFile& config);
Architecture readLlama(const ConfigFile& config);
Architecture readMistral(const ConfigFile& config);
Architecture readMixtral(const ConfigFile& config);
Architecture readPhi3(const ConfigFile& config);
Architecture readQwen2(const ConfigFile& config);
Architecture readQwen3(const ConfigFile& config);
Architecture readQwen3Moe(const ConfigFile& config);
Architecture readResNet(const ConfigFile& config);
Architecture readTinyTimeMixer(const ConfigFile& config);
Architecture readVit(const ConfigFile& config);

}  // namespace taper
