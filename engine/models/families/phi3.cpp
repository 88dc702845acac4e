#include "engine/models/families/rotary_keys.h"
#include "engine/models/families/shared_keys.h"

namespace taper {

Architecture readPhi3(const ConfigFile& config) {
  TransformerShape shape = decoderShape(config, {.epsilon = 1e-5});
  config.ignoreKeys({"resid_pdrop", "embd_pdrop"});
  for (const char* key : {"attention_bias", "mlp_bias", "lm_head_bias"}) {
    config.allowOnly(key, {"false"});
  }
  shape.rotary = rotaryOf(config, shape.headSize, {.share = 1, .callsLongRopeYarn = true});
  setWindowOfAllLayers(shape, config, 0);
  shape.names.projections = {".qkv_proj"};
  shape.ffn.joinsGate = true;
  shape.ffn.names.up = ".gate_up_proj";
  return {shape};
}

}  // namespace taper
