#pragma once

// One description serves every transformer. A family only fills it in, so the network, its backward
// pass and its memory count all follow from it.

#include <cmath>

#include "engine/network/shapes.h"

namespace taper {

/// Rotary position embeddings.
struct Rotary {
  /// Radians per position, for each pair of a head's values that turns. Empty if none does.
  std::vector<float> frequencies;
  float gain = 1;            ///< YaRN and LongRoPE multiply the turned values by this.
  bool interleaved = false;  ///< See `op::Rotate`.
  /// LongRoPE takes these in place of `frequencies` for a sequence longer than `shortContext`.
  std::vector<float> longFrequencies;
  std::size_t shortContext = SIZE_MAX;
};

/// DeepSeek's multi-head latent attention, whose queries, keys and values come through low ranks.
struct LatentShape {
  std::size_t queryRank = 0;  ///< 0 if the queries come straight from the input.
  std::size_t keyRank = 0;
  std::size_t rotarySize = 0;  ///< The last values of each head turn. All key heads share theirs.
  std::size_t valueSize = 0;
};

/// A mixture of experts, of which a router chooses a few for each token.
struct ExpertsShape {
  std::size_t count = 0;
  std::size_t chosen = 0;
  FeedForwardShape expert;
  /// Whether the scores are sigmoids, with a bias that only sways the choice. If not, they are a
  /// softmax.
  bool usesSigmoid = false;
  bool normalizes = true;  ///< Whether the chosen experts' scores are divided by their sum.
  float factor = 1;
  /// A token's experts come from the `chosenGroups` groups whose best two scores add up highest.
  std::size_t groups = 1;
  std::size_t chosenGroups = 1;
  std::size_t sharedHidden = 0;  ///< The hidden width of an expert that takes every token, if any.

  FeedForwardShape shared() const {
    FeedForwardShape shape = expert;
    shape.hidden = sharedHidden;
    return shape;
  }
};

/// What makes a transformer an encoder, in which every token sees every other, and which classifies
/// a sequence by its first token.
struct EncoderShape {
  std::size_t classes = 0;
  enum class Pooler : std::uint8_t { None, Tanh, Relu };
  Pooler pooler = Pooler::None;  ///< The activation of a linear layer before the classifier.
  std::size_t tokenTypes =
      0;  ///< The rows of BERT's table of segments, of which the first is used.
  // These are set if the tokens are an image's patches, after one learned token.
  std::size_t imageHeight = 0;
  std::size_t imageWidth = 0;
  std::size_t channels = 0;
  std::size_t patch = 0;

  std::size_t patchValues() const { return channels * patch * patch; }
};

enum class NormPlacement : std::uint8_t {
  Before,    ///< Attention and the FFN each take a normalized copy of the residual stream.
  Sandwich,  ///< Their outputs are normalized too, before they are added to it.
  After,     ///< The stream itself is normalized after each sum, as in BERT.
};

/// The names of a transformer's parts. A name that starts with a dot follows its parent's name.
struct TransformerNames {
  std::string tokens = "tokens";
  std::string positions = "positions";
  std::string layers = "blocks";
  std::string norm =
      "norm";  ///< It follows the last layer, or with `NormPlacement::After` the embeddings.
  std::string head = "head";

  std::string attentionNorm = ".attention_norm";
  std::string attention = ".attention";
  std::string ffnNorm = ".ffn_norm";
  std::string ffn = ".ffn";
  /// Holds one name for a fused projection of queries, keys and values, or a name for each.
  std::vector<std::string> projections{".qkv"};
  std::string out = ".out";

  std::string attentionOutputNorm = ".attention_output_norm";
  std::string ffnOutputNorm = ".ffn_output_norm";
  std::string tokenTypes = "token_types";
  std::string firstToken = "first_token";
  std::string pooler = "pooler";

  std::string layer(std::size_t index) const { return layers + "." + std::to_string(index); }
};

/// A causal language model, or if `encoder` is set, a classifier.
struct TransformerShape {
  std::size_t vocabulary = 0;
  std::size_t context = 0;  ///< The usual length of a sequence. A pass goes by its own input.
  std::size_t layers = 0;
  std::size_t heads = 0;
  FeedForwardShape ffn;
  std::size_t kvHeads = 0;  ///< The key and value heads. Each serves an equal share of `heads`.
  std::size_t headSize = 0;
  std::size_t positions = 0;  ///< The number of learned position embeddings.
  Rotary rotary;
  NormShape norm;
  NormPlacement placement = NormPlacement::Before;
  bool biasedProjections = false;
  bool biasedOutput = false;
  bool tiedHead = false;
  bool normalizesHeads = false;  ///< Whether each query and key head is normalized before it turns.
  std::optional<float> ownScoreFactor;
  float embeddingFactor = 1;

  /// In the layers that `slides` marks, a token sees only the last `window` tokens, itself
  /// included.
  std::vector<bool> slides;
  std::size_t window = 0;
  std::optional<Rotary> slidingRotary;  ///< Set if those layers have positions of their own.
  std::optional<LatentShape> latent;
  /// The layers that `isSparse` marks have `experts` in place of `ffn`.
  std::vector<bool> isSparse;
  ExpertsShape experts;
  std::optional<EncoderShape> encoder;
  TransformerNames names;

  /// Returns the shape for training from scratch: learned positions, an untied head and no biases.
  static TransformerShape plain(std::size_t vocabulary, std::size_t context, std::size_t layers,
                                std::size_t heads, const FeedForwardShape& ffn) {
    return {vocabulary, context, layers, heads, ffn, heads, ffn.width / heads, context};
  }

  std::size_t width() const { return ffn.width; }
  std::size_t valueSize() const { return latent ? latent->valueSize : headSize; }
  std::size_t outputs() const { return encoder ? encoder->classes : vocabulary; }
  bool takesImages() const { return encoder && encoder->patch > 0; }
  bool slidesIn(std::size_t layer) const { return layer < slides.size() && slides[layer]; }
  bool hasExpertsIn(std::size_t layer) const { return layer < isSparse.size() && isSparse[layer]; }
  float scoreFactor() const {
    return ownScoreFactor.value_or(std::sqrt(1 / static_cast<float>(headSize)));
  }
  void setMode(FfnMode mode) { ffn.mode = experts.expert.mode = mode; }

  /// Returns the number of outputs of each of `names.projections`.
  std::vector<std::size_t> projectionWidths() const {
    const std::size_t queries = heads * headSize;
    const std::size_t keys = kvHeads * headSize;
    return names.projections.size() == 1 ? std::vector{queries + 2 * keys}
                                         : std::vector{queries, keys, keys};
  }
};

}  // namespace taper
