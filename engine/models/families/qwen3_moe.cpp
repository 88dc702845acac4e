#include <algorithm>

#include "engine/models/families/rotary_keys.h"
#include "engine/models/families/shared_keys.h"

namespace taper {

Architecture readQwen3Moe(const ConfigFile& config) {
  TransformerShape shape = decoderShape(config);
  shape.rotary = rotaryOf(config, shape.headSize);
  shape.biasedProjections = shape.biasedOutput = config.flag("attention_bias");
  shape.normalizesHeads = true;
  if (config.flag("use_sliding_window")) {
    setWindowOfAllLayers(shape, config, 4096);
  }
  config.ignoreKeys({"sliding_window"});

  const std::size_t count = config.count("num_experts", kMostExperts,
                                         config.count("num_local_experts", kMostExperts, 128));
  setExperts(shape, config, count, config.count("moe_intermediate_size", kMostExtent), 8);
  shape.experts.normalizes = config.flag("norm_topk_prob");
  const std::size_t step = config.count("decoder_sparse_step", kMostLayers, 1);
  const std::vector<double> dense = config.numbers("mlp_only_layers");
  for (std::size_t layer = 0; layer < shape.layers; ++layer) {
    shape.isSparse[layer] =
        (layer + 1) % step == 0 && std::ranges::count(dense, static_cast<double>(layer)) == 0;
  }
  return {shape};
}

}  // namespace taper
