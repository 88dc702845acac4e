#include "engine/models/families/shared_keys.h"

namespace taper {

Architecture readVit(const ConfigFile& config) {
  requireClass(config, {"ForImageClassification"}, kClassifiersOnly);
  // These keys serve the pooler and masked image modelling, which a classifier lacks.
  config.ignoreKeys({"encoder_stride", "pooler_act", "pooler_output_size"});
  TransformerShape shape = encoderShape(config);
  EncoderShape& encoder = *shape.encoder;
  encoder.imageHeight = encoder.imageWidth = config.count("image_size", 4096, 224);
  encoder.channels = config.count("num_channels", kMostLayers, 3);
  encoder.patch = config.count("patch_size", encoder.imageWidth, 16);
  if (encoder.imageWidth % encoder.patch != 0) {
    config.unsupported("patch_size", "it must divide image_size");
  }
  shape.context = shape.positions =
      (encoder.imageHeight / encoder.patch) * (encoder.imageWidth / encoder.patch) + 1;
  shape.biasedProjections = config.flag("qkv_bias", true);
  shape.ffn.names = {"", ".intermediate.dense", ".output.dense"};
  shape.names = {.tokens = "vit.embeddings.patch_embeddings.projection",
                 .positions = "vit.embeddings.position_embeddings",
                 .layers = "vit.encoder.layer",
                 .norm = "vit.layernorm",
                 .head = "classifier",
                 .attentionNorm = ".layernorm_before",
                 .ffnNorm = ".layernorm_after",
                 .ffn = "",
                 .projections = {".attention.query", ".attention.key", ".attention.value"},
                 .out = ".output.dense",
                 .firstToken = "vit.embeddings.cls_token"};
  return {.shape = shape, .unusedPrefixes = {"vit.pooler."}};
}

}  // namespace taper
