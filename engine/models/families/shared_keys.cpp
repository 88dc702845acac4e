#include "engine/models/families/shared_keys.h"

#include <nlohmann/json.hpp>

namespace taper {

Activation activationIn(const ConfigFile& config, const char* key, const char* byDefault) {
  const std::optional<Activation> activation = configuredActivation(config.text(key, byDefault));
  if (!activation) {
    config.unsupported(key);
  }
  return activation.value_or(Activation::Silu);
}

void requireClass(const ConfigFile& config, std::initializer_list<std::string_view> endings,
                  const char* advice) {
  if (const nlohmann::json* classes = config.find("architectures")) {
    for (const nlohmann::json& entry : *classes) {
      const std::string name = entry.is_string() ? entry.get<std::string>() : "";
      if (std::ranges::none_of(endings,
                               [&name](std::string_view own) { return name.ends_with(own); })) {
        config.unsupported("architectures", advice);
      }
    }
  }
}

void refuseForeignOptions(const ConfigFile& config) {
  const std::vector<std::string> unread = config.unreadKeys();
  for (const char* key : {"attn_logit_softcapping",
                          "final_logit_softcapping",
                          "clip_qkv",
                          "logit_scale",
                          "logits_scaling",
                          "attention_multiplier",
                          "embedding_multiplier",
                          "residual_multiplier",
                          "query_pre_attn_scalar",
                          "no_rope_layers",
                          "rotary_pct",
                          "rotary_dim",
                          "num_local_experts",
                          "num_experts",
                          "sliding_window",
                          "qk_layernorm",
                          "use_qk_norm",
                          "alibi",
                          "use_sliding_window",
                          "use_mrope",
                          "add_cross_attention",
                          "rope_interleaved",
                          "use_bidirectional_attention"}) {
    if (std::ranges::count(unread, key) > 0) {
      config.allowOnly(key, {"false"});
    }
  }
  config.allowOnly("pruned_heads", {"{}"});
}

TransformerShape decoderShape(const ConfigFile& config, const DecoderDefaults& defaults) {
  requireClass(config, {"ForCausalLM", "Model"}, "it runs this family as causal language models");
  config.allowOnly("is_causal", {"true"});
  config.ignoreKeys({"attention_dropout", "pretraining_tp", "is_llama_config", "is_decoder",
                     "max_window_layers"});
  const std::size_t width = config.count("hidden_size", kMostExtent);
  const std::size_t heads = config.count("num_attention_heads", std::min(width, kMostLayers));
  FeedForwardShape ffn{width,
                       config.count("intermediate_size", kMostExtent),
                       width,
                       {activationIn(config, defaults.activationKey, defaults.activation), true}};
  // Each layer quantizes its own input, so that each can have a format and a scale of its own.
  ffn.sharesInput = false;
  ffn.names = {".gate_proj", ".up_proj", ".down_proj"};
  TransformerShape shape =
      TransformerShape::plain(config.count("vocab_size", kMostExtent),
                              config.count("max_position_embeddings", kMostPositions, 4096),
                              config.count("num_hidden_layers", kMostLayers), heads, ffn);
  shape.kvHeads = config.count("num_key_value_heads", heads, heads);
  if (shape.heads % shape.kvHeads != 0) {
    config.refuseKey("num_key_value_heads", "does not divide num_attention_heads");
  }
  shape.headSize = config.count("head_dim", kMostLayers,
                                defaults.headSize > 0 ? defaults.headSize : shape.headSize);
  shape.positions = 0;
  shape.norm = {.centres = false,
                .epsilon = static_cast<float>(config.positive("rms_norm_eps", defaults.epsilon))};
  shape.tiedHead = config.flag("tie_word_embeddings", defaults.tiesHead);
  shape.names = {.tokens = "embed_tokens",
                 .layers = "layers",
                 .head = "lm_head",
                 .attentionNorm = ".input_layernorm",
                 .attention = ".self_attn",
                 .ffnNorm = ".post_attention_layernorm",
                 .ffn = ".mlp",
                 .projections = {".q_proj", ".k_proj", ".v_proj"},
                 .out = ".o_proj"};
  return shape;
}

void setSlidingWindow(TransformerShape& shape, const ConfigFile& config, std::size_t window,
                      const std::function<bool(std::size_t layer)>& slides) {
  shape.window = window;
  const nlohmann::json* kinds = config.find("layer_types");
  if (kinds != nullptr && (!kinds->is_array() || kinds->size() != shape.layers)) {
    config.unsupported("layer_types", "it must have an entry for each layer");
    kinds = nullptr;
  }
  for (std::size_t layer = 0; layer < shape.layers; ++layer) {
    const bool own =
        kinds != nullptr ? (*kinds)[layer] != "full_attention" : window > 0 && slides(layer);
    if (kinds != nullptr && own && ((*kinds)[layer] != "sliding_attention" || window == 0)) {
      config.unsupported("layer_types",
                         "it runs full_attention, and sliding_attention where a window is in use");
    }
    shape.slides.push_back(own);
  }
}

void setWindowOfAllLayers(TransformerShape& shape, const ConfigFile& config,
                          std::size_t byDefault) {
  const std::size_t window = config.isNull("sliding_window")
                                 ? 0
                                 : config.count("sliding_window", kMostPositions, byDefault);
  setSlidingWindow(shape, config, window, [](std::size_t /*layer*/) { return true; });
}

void setQwenWindow(TransformerShape& shape, const ConfigFile& config) {
  const bool isOn = !config.isNull("sliding_window") && config.flag("use_sliding_window");
  const std::size_t first = config.count("max_window_layers", kMostPositions, 28, 0);
  setSlidingWindow(shape, config, isOn ? config.count("sliding_window", kMostPositions, 4096) : 0,
                   [first](std::size_t layer) { return layer >= first; });
  config.ignoreKeys({"use_sliding_window"});
}

void setExperts(TransformerShape& shape, const ConfigFile& config, std::size_t count,
                std::size_t hidden, std::size_t chosenByDefault) {
  // These keys act only in training, whose extra losses and noise Taper leaves out.
  config.ignoreKeys({"output_router_logits", "router_aux_loss_coef", "router_jitter_noise",
                     "aux_loss_alpha", "seq_aux"});
  shape.experts = {count,
                   config.count("num_experts_per_tok", count, std::min(chosenByDefault, count)),
                   shape.ffn};
  shape.experts.expert.hidden = hidden;
  shape.isSparse.assign(shape.layers, true);
}

std::size_t classCountIn(const ConfigFile& config) {
  config.allowOnly("problem_type", {R"("single_label_classification")"});
  const nlohmann::json* names = config.find("id2label");
  const std::size_t count =
      names != nullptr ? names->size() : config.count("num_labels", kMostExtent, 2);
  if (count < 2) {
    config.unsupported(
        names != nullptr ? "id2label" : "num_labels",
        "a classifier needs two classes. In Python, taper.evaluate measures a regression");
  }
  return count;
}

TransformerShape encoderShape(const ConfigFile& config, const EncoderKeys& keys) {
  config.allowOnly("is_decoder", {"false"});
  config.ignoreKeys({"hidden_dropout_prob", "attention_probs_dropout_prob", "classifier_dropout",
                     "gradient_checkpointing", "tie_word_embeddings", "finetuning_task"});
  const std::size_t width = config.count(keys.width, kMostExtent);
  const std::size_t heads = config.count(keys.heads, std::min(width, kMostLayers));
  if (width % heads != 0) {
    config.refuseKey(keys.heads, std::string("does not divide ") + keys.width);
  }
  TransformerShape shape =
      TransformerShape::plain(0, 0, config.count(keys.layers, kMostLayers), heads,
                              {width,
                               config.count(keys.hidden, kMostExtent),
                               width,
                               {activationIn(config, keys.activation, "gelu"), false},
                               true});
  shape.norm = {.biased = true,
                .epsilon = static_cast<float>(config.positive("layer_norm_eps", 1e-12))};
  shape.biasedProjections = shape.biasedOutput = true;
  shape.encoder = {classCountIn(config)};
  return shape;
}

}  // namespace taper
