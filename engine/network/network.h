#pragma once

#include <ranges>

#include "engine/network/network_context.h"

namespace taper {

/// It has labels or targets. If it has both, the targets are the logits of a teacher.
struct Batch {
  Array input;
  Array labels;
  Array targets;
  std::vector<float> attentionMask;  ///< See `Pass`.
};

/// Layers that turn a batch into one row of outputs per example or token.
class Network {
public:
  virtual ~Network() = default;

  virtual Array forward(Array input) = 0;
  /// Gives every parameter its gradient, and frees what the forward pass saved.
  virtual void backward(Array gradient) = 0;
};

/// Some consecutive layers of a network, between which only one tensor passes: the *stream*.
class Stage {
public:
  virtual ~Stage() = default;

  /// `input` is the network's. `stream` is what the stage before gave, and may be changed in place.
  virtual Array forward(const Array& input, Array stream) = 0;
  /// Takes the gradient of the last `forward`'s result, and returns that of its `stream`.
  virtual Array backward(Array gradient) = 0;
  /// Returns a bound on the number of values that a forward pass holds at once, besides weights.
  virtual std::size_t workingValues(const Extents& input) const = 0;
  /// Returns how many more it holds if causal attention cannot go in bands.
  virtual std::size_t attentionValues(const Extents& /*input*/) const { return 0; }
  /// Returns the number of values that `forward` gives.
  virtual std::size_t streamValues(const Extents& input) const = 0;
};

/// A network that runs a stage at a time, and so can start from the middle, or stream its weights.
/// Its last stage has one linear layer, the head.
class StagedNetwork final : public Network {
public:
  template <class Kind, class... Arguments>
  Kind& add(NetworkContext& net, const Arguments&... arguments) {
    net.setStage(stages_.size());
    stages_.push_back(std::make_unique<Kind>(net, arguments...));
    return static_cast<Kind&>(*stages_.back());
  }

  std::size_t stageCount() const { return stages_.size(); }
  Stage& stage(std::size_t index) const { return *stages_[index]; }

  Array forward(Array input) override {
    Array stream;
    for (const auto& own : stages_) {
      stream = own->forward(input, std::move(stream));
    }
    return stream;
  }

  void backward(Array gradient) override {
    for (const auto& own : std::views::reverse(stages_)) {
      gradient = own->backward(std::move(gradient));
    }
  }

private:
  std::vector<std::unique_ptr<Stage>> stages_;
};

}  // namespace taper
