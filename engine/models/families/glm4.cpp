#include "engine/models/families/rotary_keys.h"
#include "engine/models/families/shared_keys.h"

namespace taper {

Architecture readGlm4(const ConfigFile& config) {
  TransformerShape shape = decoderShape(config, {.epsilon = 1.5625e-7, .headSize = 128});
  shape.rotary = rotaryOf(config, shape.headSize, {.share = 0.5});
  shape.rotary.interleaved = true;
  shape.biasedProjections = config.flag("attention_bias", true);
  shape.placement = NormPlacement::Sandwich;
  shape.names.attentionOutputNorm = ".post_self_attn_layernorm";
  shape.names.ffnOutputNorm = ".post_mlp_layernorm";
  shape.ffn.joinsGate = true;
  shape.ffn.names.up = ".gate_up_proj";
  return {shape};
}

}  // namespace taper
