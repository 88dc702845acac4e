#pragma once

#include "engine/network/linear.h"
#include "engine/network/network.h"

namespace taper {

/// A network's last layer, which mixed mode keeps in 16 bits.
class Head final : public Stage {
public:
  /// `isPerToken` says whether it gives a row for each token of the input, or for each example.
  Head(NetworkContext& net, const std::string& name, LinearShape shape, bool isPerToken)
      : layer_(net, name, highPrecision(shape)), isPerToken_(isPerToken) {}

  Array forward(const Array& /*input*/, Array stream) override {
    return layer_.forward({std::move(stream)});
  }
  Array backward(Array gradient) override { return layer_.backward(std::move(gradient)); }
  std::size_t workingValues(const Extents& input) const override { return streamValues(input); }
  std::size_t streamValues(const Extents& input) const override {
    return (isPerToken_ ? input.count() : input.allRows()) * layer_.extents().rows;
  }

private:
  static LinearShape highPrecision(LinearShape shape) {
    shape.kind = SiteKind::HighPrecision;
    return shape;
  }

  Linear layer_;
  bool isPerToken_;
};

}  // namespace taper
