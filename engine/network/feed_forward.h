#pragma once

#include "engine/network/linear.h"
#include "engine/network/shapes.h"

namespace taper {

class FeedForward {
public:
  FeedForward(NetworkContext& net, const std::string& name, const FeedForwardShape& shape);

  /// Do not call this between a forward pass and its backward pass.
  void setMode(FfnMode mode) { mode_ = mode; }

  Array forward(Array input, const Destination& destination = {});
  Array backward(Array gradient);

private:
  struct Saved {
    Operands input;
    Operands gateInput;
    SiteInput projected;
    Array activatedGate;  ///< Saved only in the unfused mode.
    Operand hidden;
  };

  SiteInput project(const Saved& saved);
  Array activateUnfused(Saved& saved);
  /// Turns the hidden values' gradient into the up product's, and returns the gate's.
  Array activateBack(const Array& gradient, const SiteInput& projected, const Array& activatedGate);

  NetworkContext* net_;
  Activation activation_;
  FfnMode mode_;
  bool isGated_;
  bool sharesInput_;
  std::optional<Linear> gate_;
  Linear up_;
  Linear down_;
  Saved saved_;
};

}  // namespace taper
