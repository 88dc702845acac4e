#include "engine/models/families/rotary_keys.h"
#include "engine/models/families/shared_keys.h"

namespace taper {

Architecture readQwen3(const ConfigFile& config) {
  TransformerShape shape = decoderShape(config, {.headSize = 128});
  shape.rotary = rotaryOf(config, shape.headSize);
  shape.biasedProjections = shape.biasedOutput = config.flag("attention_bias");
  shape.normalizesHeads = true;
  setQwenWindow(shape, config);
  return {shape};
}

}  // namespace taper
