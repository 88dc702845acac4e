#include "engine/models/families/rotary_keys.h"
#include "engine/models/families/shared_keys.h"

namespace taper {

Architecture readQwen2(const ConfigFile& config) {
  TransformerShape shape = decoderShape(config);
  shape.rotary = rotaryOf(config, shape.headSize);
  config.ignoreKeys({"attention_bias"});
  shape.biasedProjections = true;
  shape.ffn.biased = config.flag("mlp_bias");
  setQwenWindow(shape, config);
  return {shape};
}

}  // namespace taper
