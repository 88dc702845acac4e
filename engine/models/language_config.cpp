#include <cmath>
#include <numbers>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "engine/models/configs.h"

namespace taper {
namespace {

// These limits are far above any real model, and low enough that no byte count overflows.
constexpr std::size_t kMostLayers = 1024;
constexpr std::size_t kMostExtent = std::size_t{1} << 20;
constexpr std::size_t kMostPositions = std::size_t{1} << 30;

TransformerShape gpt2Sizes(const ConfigFile& config) {
  const std::size_t width = config.count("n_embd", kMostExtent);
  const FeedForwardShape ffn{width,
                             config.count("n_inner", kMostExtent, 4 * width),
                             width,
                             {Activation::GeluTanh, false},
                             true};
  TransformerShape shape = TransformerShape::plain(
      config.count("vocab_size", kMostExtent), config.count("n_positions", kMostPositions),
      config.count("n_layer", kMostLayers), config.count("n_head", std::min(width, kMostLayers)),
      ffn);
  shape.tiedHead = config.flag("tie_word_embeddings", true);
  shape.norm.biased = shape.biasedProjections = shape.biasedOutput = true;
  return shape;
}

TransformerShape llamaSizes(const ConfigFile& config) {
  const bool isQwen2 = config.text("model_type") == "qwen2";
  const std::size_t width = config.count("hidden_size", kMostExtent);
  const std::size_t heads = config.count("num_attention_heads", std::min(width, kMostLayers));
  const FeedForwardShape ffn{width,
                             config.count("intermediate_size", kMostExtent),
                             width,
                             {Activation::Silu, true},
                             config.flag("mlp_bias")};
  TransformerShape shape =
      TransformerShape::plain(config.count("vocab_size", kMostExtent),
                              config.count("max_position_embeddings", kMostPositions, 4096),
                              config.count("num_hidden_layers", kMostLayers), heads, ffn);
  shape.kvHeads = config.count("num_key_value_heads", heads, heads);
  shape.headSize = config.count("head_dim", kMostLayers, shape.headSize);
  shape.positions = 0;
  shape.norm.centres = false;
  shape.tiedHead = config.flag("tie_word_embeddings");
  shape.biasedOutput = config.flag("attention_bias") && !isQwen2;
  shape.biasedProjections = shape.biasedOutput || isQwen2;
  return shape;
}

Activation activationIn(const ConfigFile& config, const char* key, const char* byDefault) {
  const std::optional<Activation> activation = configuredActivation(config.text(key, byDefault));
  if (!activation) {
    config.refuseOption(key);
  }
  return *activation;
}

void checkLanguageOptions(const ConfigFile& config) {
  if (const nlohmann::json* classes = config.find("architectures")) {
    for (const nlohmann::json& entry : *classes) {
      const std::string name = entry.is_string() ? entry.get<std::string>() : "";
      if (!name.ends_with("ForCausalLM") && !name.ends_with("Model")) {
        config.refuseOption("architectures", "it runs causal language models");
      }
    }
  }
  config.allowOnly("add_cross_attention", {"false"});
  config.allowOnly("is_causal", {"true"});
  config.allowOnly("pruned_heads", {"{}"});
  // Related architectures use these options, which Taper does not implement.
  for (const char* key :
       {"attn_logit_softcapping", "final_logit_softcapping", "clip_qkv", "logit_scale",
        "logits_scaling", "attention_multiplier", "embedding_multiplier", "residual_multiplier",
        "query_pre_attn_scalar", "no_rope_layers", "rotary_pct", "rotary_dim", "num_local_experts",
        "num_experts"}) {
    config.allowOnly(key);
  }
  for (const char* key : {"qk_layernorm", "use_qk_norm", "alibi"}) {
    config.allowOnly(key, {"false"});
  }
  config.ignoreKeys({"bos_token_id", "eos_token_id", "pad_token_id", "initializer_range",
                     "use_cache", "task_specific_params", "is_decoder"});
}

/// Llama 3 scales low rotary frequencies down, keeps high ones, and interpolates between them.
float llama3Frequency(float frequency, const ConfigFile& rope) {
  const double factor = rope.positive("factor");
  const double low = rope.positive("low_freq_factor");
  const double high = rope.positive("high_freq_factor");
  const double turns =
      rope.positive("original_max_position_embeddings") * frequency / (2 * std::numbers::pi);
  double kept = turns < low ? 0 : 1;
  if (turns >= low && turns < high) {
    kept = (turns - low) / (high - low);
  }
  return static_cast<float>(frequency * (kept + (1 - kept) / factor));
}

// Version 4 of transformers has rope_theta and rope_scaling, and version 5 has rope_parameters.
std::vector<float> rotaryFrequencies(const ConfigFile& config, std::size_t headSize) {
  const std::optional<ConfigFile> rope =
      config.section(config.has("rope_scaling") ? "rope_scaling" : "rope_parameters");
  config.ignoreKeys({"rope_parameters"});
  config.allowOnly("partial_rotary_factor", {"1"});
  config.allowOnly("rope_interleaved", {"false"});
  double base = config.positive("rope_theta", 10'000);
  std::string kind = "default";
  if (rope) {
    const char* kindKey = rope->has("rope_type") ? "rope_type" : "type";
    rope->allowOnly(kindKey, {R"("default")", R"("linear")", R"("llama3")"});
    rope->allowOnly("partial_rotary_factor", {"1"});
    kind = rope->text(kindKey, kind);
    base = rope->positive("rope_theta", base);
  }
  std::vector<float> frequencies(headSize / 2);
  for (std::size_t pair = 0; pair < frequencies.size(); ++pair) {
    // The frequencies are computed in FP32, as they were when the models were trained.
    float& frequency = frequencies[pair];
    frequency = 1 / std::pow(static_cast<float>(base),
                             static_cast<float>(2 * pair) / static_cast<float>(headSize));
    if (kind == "linear") {
      frequency /= static_cast<float>(rope->positive("factor"));
    } else if (kind == "llama3") {
      frequency = llama3Frequency(frequency, *rope);
    }
  }
  if (rope) {
    rope->ignoreKeys({"type", "original_max_position_embeddings"});
    for (const std::string& key : rope->unreadKeys()) {
      rope->refuseOption(key.c_str());
    }
  }
  return frequencies;
}

void requireFullAttention(const ConfigFile& config) {
  const std::string type = config.text("model_type");
  config.allowOnly("use_sliding_window", {"false"});
  if (type == "mistral" && !config.isNull("sliding_window")) {
    config.refuseKey("sliding_window", "is in use, which Taper does not implement");
  }
  if (type != "qwen2") {
    config.allowOnly("sliding_window");
  }
  if (const nlohmann::json* kinds = config.find("layer_types")) {
    for (const nlohmann::json& kind : *kinds) {
      if (kind != "full_attention") {
        config.refuseKey("layer_types", "has " + kind.dump() + ", which Taper does not implement");
      }
    }
  }
  config.ignoreKeys({"sliding_window", "max_window_layers"});
}

}  // namespace

TransformerShape configuredSizes(const ConfigFile& config) {
  constexpr std::array kLlamaFamily{"llama", "mistral", "qwen2", "qwen3"};
  const std::string type = config.text("model_type");
  if (type != "gpt2" && std::ranges::count(kLlamaFamily, type) == 0) {
    refuse(config.path(),
           fmt::format("the layers of model_type '{}' are not known; those of gpt2, {} are", type,
                       fmt::join(kLlamaFamily, ", ")));
  }
  return type == "gpt2" ? gpt2Sizes(config) : llamaSizes(config);
}

TransformerShape gpt2Shape(const ConfigFile& config) {
  checkLanguageOptions(config);
  config.allowOnly("scale_attn_weights", {"true"});
  config.allowOnly("scale_attn_by_inverse_layer_idx", {"false"});
  // These keys set dropout, a classification head, and how attention is summed in 16 bits.
  config.ignoreKeys({"attn_pdrop", "embd_pdrop", "resid_pdrop", "n_ctx", "summary_activation",
                     "summary_first_dropout", "summary_proj_to_labels", "summary_type",
                     "summary_use_proj", "reorder_and_upcast_attn"});
  TransformerShape shape = gpt2Sizes(config);
  if (shape.width() % shape.heads != 0) {
    config.refuseKey("n_head", "does not divide n_embd");
  }
  shape.ffn.kind.activation = activationIn(config, "activation_function", "gelu_new");
  shape.norm.epsilon = static_cast<float>(config.positive("layer_norm_epsilon", 1e-5));
  shape.ffn.names = {"", ".c_fc", ".c_proj"};
  shape.names = {"wte",   "wpe",   "h",    "ln_f",      "lm_head", ".ln_1",
                 ".attn", ".ln_2", ".mlp", {".c_attn"}, ".c_proj"};
  return shape;
}

TransformerShape llamaShape(const ConfigFile& config) {
  checkLanguageOptions(config);
  requireFullAttention(config);
  config.allowOnly("use_mrope", {"false"});
  config.ignoreKeys({"attention_dropout", "pretraining_tp", "is_llama_config"});
  TransformerShape shape = llamaSizes(config);
  if (shape.heads % shape.kvHeads != 0) {
    config.refuseKey("num_key_value_heads", "does not divide num_attention_heads");
  }
  if (shape.headSize % 2 != 0) {
    config.refuseKey("head_dim", "is odd, but rotary positions turn pairs");
  }
  shape.ffn.kind.activation = activationIn(config, "hidden_act", "silu");
  shape.norm.epsilon = static_cast<float>(config.positive("rms_norm_eps", 1e-6));
  shape.frequencies = rotaryFrequencies(config, shape.headSize);
  // Each layer quantizes its own input, so that each can have a format and a scale of its own.
  shape.ffn.sharesInput = false;
  shape.ffn.names = {".gate_proj", ".up_proj", ".down_proj"};
  shape.names = {"embed_tokens", "",
                 "layers",       "norm",
                 "lm_head",      ".input_layernorm",
                 ".self_attn",   ".post_attention_layernorm",
                 ".mlp",         {".q_proj", ".k_proj", ".v_proj"},
                 ".o_proj"};
  return shape;
}

}  // namespace taper
