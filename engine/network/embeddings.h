#pragma once

#include "engine/network/linear.h"
#include "engine/network/network.h"
#include "engine/network/norms.h"
#include "engine/network/sequences.h"

namespace taper {

/// A stage of a transformer, whose stream has a row for each token.
class TokenStage : public Stage {
public:
  std::size_t workingValues(const Extents& input) const override { return 3 * streamValues(input); }
  std::size_t streamValues(const Extents& input) const override {
    return sequences_->tokensIn(input) * width_;
  }

protected:
  TokenStage(NetworkContext& net, const TransformerShape& shape,
             std::shared_ptr<Sequences> sequences)
      : net_(&net), width_(shape.width()), sequences_(std::move(sequences)) {}

  NetworkContext& net() const { return *net_; }
  std::size_t width() const { return width_; }
  const Sequences& sequences() const { return *sequences_; }
  /// Each `forward` that needs the sequences calls this first, since any stage may run first.
  void follow(const Array& input) const {
    sequences_->update(input.extents, net_->sites().pass(), net_->compute());
  }

private:
  NetworkContext* net_;
  std::size_t width_;
  std::shared_ptr<Sequences> sequences_;
};

/// Looks up a row of 32-bit tokens for each sequence, and adds their positions.
class TokenEmbedding final : public TokenStage {
public:
  TokenEmbedding(NetworkContext& net, const TransformerShape& shape,
                 const std::shared_ptr<Sequences>& sequences);

  Parameter* table() const { return table_; }
  Array forward(const Array& input, Array stream) override;
  Array backward(Array gradient) override;

private:
  void scale(const Array& values) const;

  float factor_;
  Parameter* table_;
  Parameter* positions_ = nullptr;
  Parameter* types_ = nullptr;
  Array tokens_;
};

/// Cuts images into patches, projects each, and puts a learned token first. See `makeResNet` for
/// the input.
class PatchEmbedding final : public TokenStage {
public:
  PatchEmbedding(NetworkContext& net, const TransformerShape& shape,
                 const std::shared_ptr<Sequences>& sequences);

  Array forward(const Array& input, Array stream) override;
  Array backward(Array gradient) override;
  std::size_t workingValues(const Extents& input) const override {
    return TokenStage::workingValues(input) + 3 * input.count();
  }

private:
  EncoderShape shape_;
  Linear projection_;
  Parameter* firstToken_;
  Parameter* positions_;
};

}  // namespace taper
