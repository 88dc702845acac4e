#pragma once

#include "engine/network/linear.h"
#include "engine/network/sequences.h"

namespace taper {

/// Where the heads of a tensor lie in a matrix with a row per token.
struct HeadColumns {
  Array tokens;
  std::size_t first = 0;
  std::size_t heads = 0;
  std::size_t size = 0;
};

/// The queries, the keys and the values. They may share one matrix.
using Heads = std::array<HeadColumns, 3>;

/// The layers that turn attention's input into its queries, keys and values, with their positions.
class Projections {
public:
  virtual ~Projections() = default;

  virtual Heads forward(Array input, const Angles& angles) = 0;
  /// Allocates arrays for the gradients that `backward` takes.
  virtual Heads allocate(std::size_t tokens) const = 0;
  virtual Array backward(Heads gradients, const Angles& angles) = 0;
};

std::unique_ptr<Projections> makePlainProjections(NetworkContext& net, const std::string& name,
                                                  const TransformerShape& shape);
std::unique_ptr<Projections> makeLatentProjections(NetworkContext& net, const std::string& name,
                                                   const TransformerShape& shape);

}  // namespace taper
