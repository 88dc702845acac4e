#pragma once

#include "engine/network/projections.h"

namespace taper {

/// Self-attention over whole sequences. It saves its probabilities.
class Attention {
public:
  /// `sequences` must outlive it. `slides` says whether it has the shape's sliding window.
  Attention(NetworkContext& net, const std::string& name, const TransformerShape& shape,
            const Sequences& sequences, bool slides);

  Array forward(Array input, const Destination& destination);
  Array backward(Array gradient);
  /// Returns how many scores and probabilities a forward pass holds, with or without leave to go in
  /// bands.
  std::size_t scoreValues(const Extents& input, bool mayBand) const;

private:
  /// The tensors of attention's own products. The first three are in the order of their columns.
  enum Operator : std::uint8_t { Query, Key, Value, Softmax, OutputGradient, ScoreGradient };

  struct Saved {
    Operand query;
    Operand key;
    Operand value;
    Operand weights;
    Array probabilities;
  };

  /// Allocates an array for a site's tensor, in a type that a plain site can use without a copy.
  Array allocateFor(Operator tensor, const Extents& extents);
  Operands quantize(Operator tensor, const Array& values);
  Operands splitHeads(Operator tensor, const HeadColumns& columns);
  void moveHeads(const HeadColumns& columns, const Array& heads, bool toHeads);
  Array softmax(const Array& scores);
  bool goesInBands(const Extents& queries) const;
  Array attendInBands(const Array& queries, const Array& keys, const Array& values);
  Array attend(Heads heads);
  Heads attendBack(Array gradient);

  NetworkContext* net_;
  const Sequences* sequences_;
  std::size_t heads_;
  std::size_t valueSize_;
  float scoreFactor_;
  bool isCausal_;
  std::size_t window_;  ///< 0 if every earlier token is seen.
  std::unique_ptr<Projections> projections_;
  std::array<std::size_t, 6> sites_;
  Linear out_;
  Saved saved_;
};

/// Returns the sites of an attention layer's own products, indexed by `Attention::Operator`.
std::array<SiteId, 6> attentionSites(const std::string& name);
/// Whether the site is the query, the key, the value or the probabilities of an attention layer.
bool isAttentionSite(const SiteId& site);
/// Whether it is the key or the value, which a runtime keeps in its KV cache.
bool isCacheSite(const SiteId& site);

}  // namespace taper
