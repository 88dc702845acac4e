#include "engine/models/families/shared_keys.h"

namespace taper {

Architecture readDistilBert(const ConfigFile& config) {
  requireClass(config, {"ForSequenceClassification"}, kClassifiersOnly);
  // Sinusoidal positions are stored as a table too.
  config.ignoreKeys({"dropout", "attention_dropout", "qa_dropout", "seq_classif_dropout",
                     "tie_weights_", "sinusoidal_pos_embds"});
  TransformerShape shape =
      encoderShape(config, {"dim", "hidden_dim", "n_layers", "n_heads", "activation"});
  shape.vocabulary = config.count("vocab_size", kMostExtent);
  shape.context = shape.positions = config.count("max_position_embeddings", kMostExtent, 512);
  shape.norm.epsilon = 1e-12F;
  shape.placement = NormPlacement::After;
  shape.encoder->pooler = EncoderShape::Pooler::Relu;
  shape.ffn.names = {"", ".lin1", ".lin2"};
  shape.names = {.tokens = "distilbert.embeddings.word_embeddings",
                 .positions = "distilbert.embeddings.position_embeddings",
                 .layers = "distilbert.transformer.layer",
                 .norm = "distilbert.embeddings.LayerNorm",
                 .head = "classifier",
                 .attentionNorm = ".sa_layer_norm",
                 .ffnNorm = ".output_layer_norm",
                 .projections = {".q_lin", ".k_lin", ".v_lin"},
                 .out = ".out_lin",
                 .pooler = "pre_classifier"};
  return {shape};
}

}  // namespace taper
