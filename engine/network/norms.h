#pragma once

#include "engine/network/network_context.h"
#include "engine/network/shapes.h"

namespace taper {

/// Normalizes each row, as LayerNorm or as RMSNorm.
class LayerNorm {
public:
  LayerNorm(NetworkContext& net, const std::string& name, std::size_t width,
            const NormShape& shape);

  Array forward(const Array& input);
  /// Adds the input's gradient to `total`.
  void backward(const Array& gradient, const Array& total);
  Array backward(const Array& gradient);

private:
  NetworkContext* net_;
  NormShape shape_;
  Parameter* gain_;
  Parameter* bias_;
  Array normalized_;
  Array inverseDeviations_;
};

/// Normalizes in place. Validation uses running statistics, which move by `momentum` at each batch.
/// With a momentum of 0 every pass uses them, and the layer learns nothing.
class BatchNorm {
public:
  BatchNorm(NetworkContext& net, const std::string& name, std::size_t channels, float momentum);

  void forward(const Array& values);
  void backward(const Array& gradient);

private:
  void follow(const Parameter& running, const Array& batch, float factor);

  NetworkContext* net_;
  float momentum_;
  Parameter* gain_;
  Parameter* bias_;
  Parameter* runningMeans_;
  Parameter* runningVariances_;
  Array normalized_;
  Array variances_;
};

}  // namespace taper
