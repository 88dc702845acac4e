#include "engine/models/families/rotary_keys.h"
#include "engine/models/families/shared_keys.h"

namespace taper {

Architecture readGemma3(const ConfigFile& config) {
  TransformerShape shape = decoderShape(config, {.headSize = 256,
                                                 .tiesHead = true,
                                                 .activationKey = "hidden_activation",
                                                 .activation = "gelu_pytorch_tanh"});
  config.ignoreKeys({"cache_implementation", "_sliding_window_pattern"});
  shape.biasedProjections = shape.biasedOutput = config.flag("attention_bias");
  shape.normalizesHeads = true;
  shape.norm.gainOffset = 1;
  shape.placement = NormPlacement::Sandwich;
  shape.names.attentionOutputNorm = ".post_attention_layernorm";
  shape.names.ffnNorm = ".pre_feedforward_layernorm";
  shape.names.ffnOutputNorm = ".post_feedforward_layernorm";
  shape.embeddingFactor = std::sqrt(static_cast<float>(shape.width()));
  shape.ownScoreFactor =
      static_cast<float>(1 / std::sqrt(config.positive("query_pre_attn_scalar", 256)));

  const std::size_t period = config.count("sliding_window_pattern", kMostLayers, 6);
  setSlidingWindow(shape, config, config.count("sliding_window", kMostPositions, 4096),
                   [period](std::size_t layer) { return (layer + 1) % period != 0; });
  // Version 5 of transformers has a section for each type of layer. In 4, only full layers are
  // scaled.
  const std::optional<ConfigFile> byType = config.section("rope_parameters");
  const auto sectionOf = [&byType](const char* type) {
    return byType ? byType->section(type) : std::nullopt;
  };
  shape.rotary = rotaryOf(
      config,
      config.has("rope_scaling") ? config.section("rope_scaling") : sectionOf("full_attention"),
      shape.headSize, {.base = 1e6});
  shape.slidingRotary = rotaryOf(config, sectionOf("sliding_attention"), shape.headSize,
                                 {.baseKey = "rope_local_base_freq"});
  if (byType && !byType->unreadKeys().empty()) {
    config.unsupported("rope_parameters");
  }
  return {.shape = shape, .startToken = config.count("bos_token_id", shape.vocabulary - 1, 2, 0)};
}

}  // namespace taper
