#pragma once

#include "engine/network/sites.h"
#include "engine/network/transformer_shape.h"

namespace taper {

/// The tables of rotary position embeddings, for the positions of one pass.
struct Angles {
  Array cosines;
  Array sines;
  bool interleaved = false;

  /// Turns each head of `headSize` values from `offset` on, in place; or back, if `direction` is
  /// -1. It does nothing if there are no tables.
  void rotate(Compute& compute, const Array& tokens, std::size_t headSize, float direction,
              std::size_t offset = 0) const;
};

/// How the rows of a pass make up sequences. A transformer's layers share one.
class Sequences {
public:
  explicit Sequences(const TransformerShape& shape);

  /// Follows the network's input and the current pass, if they have changed.
  void update(const Extents& input, const Pass& pass, Compute& compute);
  std::size_t lengthFor(const Extents& input) const {
    return patches_ > 0 ? patches_ : input.columns;
  }
  std::size_t tokensIn(const Extents& input) const {
    return patches_ > 0 ? patches_ * input.matrices : input.count();
  }

  std::size_t length() const { return length_; }
  const Angles& angles(bool slides) const {
    return slides && slidingRotary_ ? slidingAngles_ : angles_;
  }
  /// These two are set only where the pass has an attention mask, or positions of its own. The
  /// biases are added to the scores, and have a row for each sequence.
  const Array& keyBiases() const { return keyBiases_; }
  const Array& positions() const { return positions_; }

private:
  Rotary rotary_;
  std::optional<Rotary> slidingRotary_;
  std::size_t patches_;  ///< The length of an image's sequence, or 0 for text.

  std::size_t length_ = 0;
  Angles angles_;
  Angles slidingAngles_;
  Array keyBiases_;
  Array positions_;
};

}  // namespace taper
