#include "engine/models/families/rotary_keys.h"
#include "engine/models/families/shared_keys.h"

namespace taper {

Architecture readMixtral(const ConfigFile& config) {
  TransformerShape shape = decoderShape(config, {.epsilon = 1e-5});
  shape.rotary = rotaryOf(config, shape.headSize, {.base = 1e6});
  setWindowOfAllLayers(shape, config, 0);
  shape.ffn.names = {".w1", ".w3", ".w2"};
  shape.names.ffn = ".block_sparse_moe";
  setExperts(shape, config, config.count("num_local_experts", kMostExperts, 8), shape.ffn.hidden,
             2);
  return {shape};
}

}  // namespace taper
