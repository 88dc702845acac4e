#include "engine/models/families/rotary_keys.h"
#include "engine/models/families/shared_keys.h"

namespace taper {
namespace {

void setLatentAttention(TransformerShape& shape, const ConfigFile& config) {
  if (shape.kvHeads != shape.heads) {
    config.unsupported("num_key_value_heads", "latent attention has a key for every head");
  }
  const LatentShape latent{
      config.isNull("q_lora_rank") ? 0 : config.count("q_lora_rank", kMostExtent, 1536),
      config.count("kv_lora_rank", kMostExtent, 512),
      config.count("qk_rope_head_dim", kMostLayers, 64),
      config.count("v_head_dim", kMostLayers, 128)};
  shape.latent = latent;
  shape.headSize = config.count("qk_nope_head_dim", kMostLayers, 128) + latent.rotarySize;
  shape.biasedProjections = shape.biasedOutput = config.flag("attention_bias");
  const std::optional<ConfigFile> rope = ropeSectionOf(config);
  shape.rotary = rotaryOf(config, rope, latent.rotarySize);
  shape.rotary.interleaved = config.flag("rope_interleave", true);
  if (rope && rope->has("factor")) {
    const double gain = yarnGain(rope->positive("factor"), rope->number("mscale_all_dim", 0));
    shape.ownScoreFactor = static_cast<float>(shape.scoreFactor() * gain * gain);
  }
}

void setDeepseekExperts(TransformerShape& shape, const ConfigFile& config) {
  config.allowOnly("scoring_func", {R"("sigmoid")"});
  config.allowOnly("topk_method", {R"("noaux_tc")"});
  config.allowOnly("moe_layer_freq", {"1"});
  const std::size_t hidden = config.count("moe_intermediate_size", kMostExtent);
  setExperts(shape, config, config.count("n_routed_experts", kMostExperts, 256), hidden, 8);
  ExpertsShape& experts = shape.experts;
  experts.usesSigmoid = true;
  experts.normalizes = !config.isNull("norm_topk_prob") && config.flag("norm_topk_prob", true);
  experts.factor = static_cast<float>(config.positive("routed_scaling_factor", 2.5));
  experts.sharedHidden = hidden * config.count("n_shared_experts", kMostExperts, 1, 0);
  experts.groups = config.count("n_group", experts.count, 8);
  experts.chosenGroups = config.count("topk_group", experts.groups, 4);
  const std::size_t size = experts.count / experts.groups;
  if (experts.count % experts.groups != 0 || size < 2 ||
      size * experts.chosenGroups < experts.chosen) {
    config.refuseKey("n_group",
                     "must make equal groups of two experts or more, of which topk_group have "
                     "enough for a token");
  }
  const std::size_t dense = config.count("first_k_dense_replace", kMostLayers, 3, 0);
  std::fill_n(shape.isSparse.begin(), std::min(dense, shape.layers), false);
}

}  // namespace

Architecture readDeepseekV3(const ConfigFile& config) {
  Architecture architecture;
  TransformerShape shape = decoderShape(config);
  setLatentAttention(shape, config);
  setDeepseekExperts(shape, config);
  // The layers after the last predict further tokens, for speculative decoding.
  for (std::size_t extra = 0; extra < config.count("num_nextn_predict_layers", 16, 1, 0); ++extra) {
    architecture.unusedPrefixes.push_back("model." + shape.names.layer(shape.layers + extra) + ".");
  }
  config.ignoreKeys({"num_mtp_layers", "ep_size", "qk_head_dim"});
  architecture.shape = shape;
  return architecture;
}

}  // namespace taper
