#pragma once

#include "engine/network/parts.h"

namespace taper {

/// With a gain, and no bias.
class LayerNorm {
public:
  LayerNorm(Parts& parts, const std::string& name, std::size_t width)
      : parts_(&parts), gain_(&parts.addConstant(name + ".weight", width, 1)) {}

  Array forward(const Array& input);
  /// Adds the input's gradient to `total`.
  void backward(const Array& gradient, const Array& total);

private:
  Parts* parts_;
  Parameter* gain_;
  Array normalized_;
  Array inverseDeviations_;
};

/// Works in place. Validation uses running statistics, which move by `momentum` at each batch.
class BatchNorm {
public:
  BatchNorm(Parts& parts, const std::string& name, std::size_t channels, float momentum);

  void forward(const Array& values);
  void backward(const Array& gradient);

private:
  void follow(const Parameter& running, const Array& batch, float factor);

  Parts* parts_;
  float momentum_;
  Parameter* gain_;
  Parameter* bias_;
  Parameter* runningMeans_;
  Parameter* runningVariances_;
  Array normalized_;
  Array variances_;
};

}  // namespace taper
