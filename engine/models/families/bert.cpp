#include "engine/models/families/shared_keys.h"

namespace taper {

Architecture readBert(const ConfigFile& config) {
  requireClass(config, {"ForSequenceClassification"}, kClassifiersOnly);
  config.allowOnly("position_embedding_type", {R"("absolute")"});
  TransformerShape shape = encoderShape(config);
  shape.vocabulary = config.count("vocab_size", kMostExtent);
  shape.context = shape.positions = config.count("max_position_embeddings", kMostExtent, 512);
  shape.placement = NormPlacement::After;
  shape.encoder->pooler = EncoderShape::Pooler::Tanh;
  shape.encoder->tokenTypes = config.count("type_vocab_size", kMostExtent, 2);
  shape.ffn.names = {"", ".intermediate.dense", ".output.dense"};
  shape.names = {.tokens = "bert.embeddings.word_embeddings",
                 .positions = "bert.embeddings.position_embeddings",
                 .layers = "bert.encoder.layer",
                 .norm = "bert.embeddings.LayerNorm",
                 .head = "classifier",
                 .attentionNorm = ".attention.output.LayerNorm",
                 .ffnNorm = ".output.LayerNorm",
                 .ffn = "",
                 .projections = {".self.query", ".self.key", ".self.value"},
                 .out = ".output.dense",
                 .tokenTypes = "bert.embeddings.token_type_embeddings",
                 .pooler = "bert.pooler.dense"};
  return {shape};
}

}  // namespace taper
