#pragma once

#include "engine/network/feed_forward.h"
#include "engine/network/routing.h"

namespace taper {

/// A mixture of feed-forward blocks. Each expert quantizes only the tokens that it is given, and
/// mixed mode keeps the router in 16 bits.
class Experts {
public:
  Experts(NetworkContext& net, const std::string& name, const ExpertsShape& shape);

  Array forward(const Array& input, const Destination& destination);
  Array backward(const Array& gradient);

private:
  struct Expert {
    FeedForward block;
    IndexRange parameters;  ///< Its places in `NetworkContext::parameters`.
    Array output;           ///< Saved for the gradient of the router.
  };

  /// Gives an expert that no token reached a gradient of zero.
  void skip(const Expert& expert);

  NetworkContext* net_;
  ExpertsShape shape_;
  Linear router_;
  std::vector<float> biases_;
  std::vector<Expert> experts_;
  std::optional<FeedForward> shared_;
  Routing routing_;
};

}  // namespace taper
