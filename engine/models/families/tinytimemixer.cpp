#include <fmt/core.h>

#include "engine/models/families/families.h"

namespace taper {
namespace {

constexpr std::size_t kMostMixerExtent = std::size_t{1} << 16;

void checkMixerOptions(const ConfigFile& config) {
  for (const char* key :
       {"self_attn", "use_positional_encoding", "resolution_prefix_tuning", "decoder_raw_residual",
        "enable_forecast_channel_mixing", "multi_scale", "multi_quantile_head", "decompose",
        "enable_base_norm_always", "use_register_context_gating", "light_mode"}) {
    config.allowOnly(key, {"false"});
  }
  for (const char* key :
       {"prediction_channel_indices", "exogenous_channel_indices", "categorical_vocab_size_list",
        "prediction_filter_length", "masked_context_length", "residual_context_length"}) {
    config.allowOnly(key);
  }
  config.allowOnly("architectures", {R"(["TinyTimeMixerForPrediction"])"});
  config.allowOnly("mode", {R"("common_channel")"});
  config.allowOnly("decoder_mode", {R"("common_channel")"});
  config.allowOnly("norm_mlp", {R"("LayerNorm")"});
  config.allowOnly("gate_mode", {R"("softmax")"});
  config.allowOnly("loss", {R"("mse")", R"("mae")", R"("pinball")", R"("huber")"});
  config.allowOnly("register_tokens", {"0"});
  config.allowOnly("fft_length", {"0"});
  config.allowOnly("scaling_dim", {"1"});
  config.allowOnly("scaling", {R"("std")", "true"});
  if (config.isNull("scaling")) {
    config.refuseOption("scaling");
  }
  // These keys matter only in training, or to the options that are refused above.
  config.ignoreKeys({"d_model_scale",
                     "decoder_d_model_scale",
                     "distribution_output",
                     "dropout",
                     "head_dropout",
                     "fcm_context_length",
                     "fcm_gated_attn",
                     "fcm_mix_layers",
                     "fcm_prepend_past",
                     "fcm_use_mixer",
                     "frequency_token_vocab_size",
                     "init_embed",
                     "init_linear",
                     "init_processing",
                     "init_std",
                     "num_input_channels",
                     "num_parallel_samples",
                     "patch_last",
                     "positional_encoding_type",
                     "post_init",
                     "self_attn_heads",
                     "stride_ratio",
                     "quantile",
                     "huber_delta",
                     "mask_value"});
}

/// With adaptive patching, each level has `count` layers, and the earlier levels work on more and
/// narrower patches.
std::vector<MixerLayerShape> mixerLayers(const ConfigFile& config, const std::string& name,
                                         const MixerLayerShape& whole, std::size_t count,
                                         const char* levelsKey) {
  const std::size_t levels = config.count(levelsKey, 16, 0, 0);
  std::vector<MixerLayerShape> layers;
  for (std::size_t level = 0; level < std::max<std::size_t>(levels, 1); ++level) {
    std::size_t factor = levels > 0 ? std::size_t{1} << (levels - 1 - level) : 1;
    factor = whole.width / factor <= 4 ? 1 : factor;  // This rule is granite-tsfm's.
    if (whole.width % factor != 0) {
      config.refuseKey(levelsKey, fmt::format("cannot cut a width of {} so often", whole.width));
    }
    const std::string stem = levels > 0 ? fmt::format("{}.{}.mixer_layers", name, level) : name;
    for (std::size_t index = 0; index < count; ++index) {
      layers.push_back(
          {fmt::format("{}.{}", stem, index), whole.patches * factor, whole.width / factor});
    }
  }
  return layers;
}

}  // namespace

Architecture readTinyTimeMixer(const ConfigFile& config) {
  checkMixerOptions(config);
  MixerShape shape{config.count("context_length", kMostMixerExtent),
                   config.count("prediction_length", kMostMixerExtent),
                   config.count("patch_length", kMostMixerExtent),
                   config.count("d_model", kMostMixerExtent)};
  if (config.count("patch_stride", kMostMixerExtent, shape.patchLength) != shape.patchLength) {
    config.refuseOption("patch_stride", "its patches follow one another");
  }
  if (shape.context % shape.patchLength != 0 || shape.patches() < 2) {
    config.refuseOption("context_length", "it takes two whole patches or more");
  }
  if (config.count("num_patches", kMostMixerExtent, shape.patches()) != shape.patches()) {
    config.refuseKey("num_patches", "is not context_length over patch_length");
  }
  shape.expansion = config.count("expansion_factor", 64, 2);
  shape.gated = config.flag("gated_attn", true);
  shape.normEpsilon = static_cast<float>(config.positive("norm_eps", 1e-5));
  shape.varianceFloor = static_cast<float>(config.positive("minimum_scale", 1e-5));
  shape.encoder = mixerLayers(config, "backbone.encoder.mlp_mixer_encoder.mixers",
                              {"", shape.patches(), shape.width}, config.count("num_layers", 256),
                              "adaptive_patching_levels");
  shape.decoderWidth = shape.width;
  config.ignoreKeys({"decoder_d_model", "decoder_num_layers", "decoder_adaptive_patching_levels"});
  if (config.flag("use_decoder", true)) {
    shape.decoderWidth = config.count("decoder_d_model", kMostMixerExtent);
    shape.decoder = mixerLayers(
        config, "decoder.decoder_block.mixers", {"", shape.patches(), shape.decoderWidth},
        config.count("decoder_num_layers", 256), "decoder_adaptive_patching_levels");
  }
  return {shape};
}

}  // namespace taper
