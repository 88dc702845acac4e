#include "engine/models/families/rotary_keys.h"
#include "engine/models/families/shared_keys.h"

namespace taper {

Architecture readLlama(const ConfigFile& config) {
  TransformerShape shape = decoderShape(config);
  shape.rotary = rotaryOf(config, shape.headSize);
  shape.biasedProjections = shape.biasedOutput = config.flag("attention_bias");
  shape.ffn.biased = config.flag("mlp_bias");
  setSlidingWindow(shape, config, 0, {});
  return {shape};
}

}  // namespace taper
