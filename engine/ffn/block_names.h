#pragma once

#include "engine/ffn/block_finder.h"
#include "engine/present/fields.h"

namespace taper {

/// A choice of block as the command line gives it. An empty name stands for the default.
struct BlockNames {
  std::string shape;
  std::string block;
  std::string up;
  std::string upBias;
  std::string down;
  std::string downBias;
  std::string gate;
  std::string gateBias;
  bool transposed = false;
  std::string activation;

  /// Returns the fewest names that choose this block again.
  static BlockNames of(const BlockChoice& choice, const Dataset& dataset);
  /// Throws InputError if the dataset has no such block.
  BlockChoice choiceIn(const Dataset& dataset) const;
};

const Fields<BlockNames>& blockFields();

}  // namespace taper
