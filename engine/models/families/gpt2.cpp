#include "engine/models/families/shared_keys.h"

namespace taper {

Architecture readGpt2(const ConfigFile& config) {
  requireClass(config, {"ForCausalLM", "Model"}, "it runs this family as causal language models");
  config.allowOnly("is_causal", {"true"});
  config.allowOnly("scale_attn_weights", {"true"});
  config.allowOnly("scale_attn_by_inverse_layer_idx", {"false"});
  // These keys set dropout, a classification head, and how attention is summed in 16 bits.
  config.ignoreKeys({"attn_pdrop", "embd_pdrop", "resid_pdrop", "n_ctx", "summary_activation",
                     "summary_first_dropout", "summary_proj_to_labels", "summary_type",
                     "summary_use_proj", "reorder_and_upcast_attn", "is_decoder"});
  const std::size_t width = config.count("n_embd", kMostExtent);
  FeedForwardShape ffn{width,
                       config.count("n_inner", kMostExtent, 4 * width),
                       width,
                       {activationIn(config, "activation_function", "gelu_new"), false},
                       true};
  ffn.names = {"", ".c_fc", ".c_proj"};
  TransformerShape shape = TransformerShape::plain(
      config.count("vocab_size", kMostExtent), config.count("n_positions", kMostPositions),
      config.count("n_layer", kMostLayers), config.count("n_head", std::min(width, kMostLayers)),
      ffn);
  if (width % shape.heads != 0) {
    config.refuseKey("n_head", "does not divide n_embd");
  }
  shape.tiedHead = config.flag("tie_word_embeddings", true);
  shape.norm = {.biased = true,
                .epsilon = static_cast<float>(config.positive("layer_norm_epsilon", 1e-5))};
  shape.biasedProjections = shape.biasedOutput = true;
  shape.names = {"wte",   "wpe",   "h",    "ln_f",      "lm_head", ".ln_1",
                 ".attn", ".ln_2", ".mlp", {".c_attn"}, ".c_proj"};
  return {.shape = shape, .storesTransposed = true};
}

}  // namespace taper
