#pragma once

#include "engine/network/transformer_shape.h"

namespace taper {

/// A router's choice of experts for each token. It is worked out on the CPU, since the host must
/// know how many tokens each expert gets.
class Routing {
public:
  /// The tokens that one expert takes, and the weight of its output for each.
  struct Share {
    std::vector<std::uint32_t> tokens;
    std::vector<float> weights;
  };

  Routing() = default;
  /// `logits` has a row for each token. `biases` is empty, or has one for each expert.
  Routing(const ExpertsShape& shape, std::vector<float> logits, std::span<const float> biases);

  const std::vector<Share>& shares() const { return shares_; }
  /// Turns the gradients of each share's weights into those of the logits.
  std::vector<float> backward(const ExpertsShape& shape,
                              const std::vector<std::vector<float>>& ofWeights) const;

private:
  std::vector<float> scores_;
  std::vector<float> divisors_;  ///< For each token, what its chosen scores were divided by.
  std::vector<Share> shares_;
};

}  // namespace taper
