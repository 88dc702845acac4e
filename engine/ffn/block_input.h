#pragma once

#include <string>
#include <vector>

#include "engine/ffn/block.h"

namespace taper {

/// The tokens that go into a block: a tensor's rows, or synthetic normal values.
class BlockInput {
public:
  /// `choice` is empty for synthetic values, or else a tensor of the dataset, or a file with just
  /// one that fits. Throws InputError, with both shapes, if its last axis is not the block's width.
  BlockInput(const Dataset& dataset, const std::string& choice, const Block& block, const Job& job);

  /// Empty if synthetic.
  const std::string& name() const { return tensor_.name; }
  /// How many tokens there are before they repeat.
  std::size_t tokens() const { return tensor_.count() / width_; }
  /// "synthetic normal input", or "input h.0.mlp.input".
  std::string description() const;

  /// The first tokens, starting over when they run out.
  std::vector<float> values(std::size_t tokenCount, const Job& job) const;

private:
  std::size_t width_;
  Tensor tensor_;
};

}  // namespace taper
