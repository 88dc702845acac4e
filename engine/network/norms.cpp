#include "engine/network/norms.h"

namespace taper {

LayerNorm::LayerNorm(NetworkContext& net, const std::string& name, std::size_t width,
                     const NormShape& shape)
    : net_(&net),
      shape_(shape),
      gain_(&net.addConstant(name + ".weight", width, 1)),
      bias_(shape.biased ? &net.addConstant(name + ".bias", width, 0) : nullptr) {}

Array LayerNorm::forward(const Array& input) {
  Compute& compute = net_->compute();
  if (net_->saves()) {
    normalized_ = compute.array(input.extents, net_->sites().savedSize());
    inverseDeviations_ = compute.array({1, input.extents.rows});
  }
  const Array out = compute.array(input.extents);
  compute.run(op::Normalize{input.floats(),
                            shape_.epsilon,
                            shape_.centres,
                            gain_->values.floats(),
                            bias_ != nullptr ? bias_->values.floats() : std::span<float>(),
                            out.floats(),
                            normalized_.values(),
                            inverseDeviations_.floats(),
                            {},
                            shape_.gainOffset},
              Rows::of(input));
  return out;
}

void LayerNorm::backward(const Array& gradient, const Array& total) {
  const Array normalized = std::exchange(normalized_, {});
  const Array inverseDeviations = std::exchange(inverseDeviations_, {});
  net_->sumInto(*gain_, gradient, normalized);
  if (bias_ != nullptr) {
    net_->sumInto(*bias_, gradient);
  }
  net_->compute().run(op::NormalizeBack{gradient.floats(), gain_->values.floats(),
                                        normalized.values(), inverseDeviations.floats(),
                                        total.floats(), shape_.centres, shape_.gainOffset},
                      Rows::of(gradient));
}

Array LayerNorm::backward(const Array& gradient) {
  const Array total = net_->zeros(gradient.extents);
  backward(gradient, total);
  return total;
}

BatchNorm::BatchNorm(NetworkContext& net, const std::string& name, std::size_t channels,
                     float momentum)
    : net_(&net),
      momentum_(momentum),
      gain_(&net.addConstant(name + ".weight", channels, 1)),
      bias_(&net.addConstant(name + ".bias", channels, 0)),
      runningMeans_(&net.addConstant(name + ".running_mean", channels, 0, false)),
      runningVariances_(&net.addConstant(name + ".running_var", channels, 1, false)) {}

void BatchNorm::forward(const Array& values) {
  Compute& compute = net_->compute();
  Array means = runningMeans_->values;
  Array variances = runningVariances_->values;
  if (net_->saves() && (momentum_ > 0 || gain_->gradient)) {
    normalized_ = compute.array(values.extents, net_->sites().savedSize());
  }
  if (net_->saves() && momentum_ > 0) {
    const auto count = static_cast<float>(values.extents.rows);
    means = compute.array(means.extents);
    variances = variances_ = compute.array(means.extents);
    net_->sumRows({values.values(), {}, {}, false, means.count(), 0, 1 / count, means.floats()});
    net_->sumRows({values.values(),
                   {},
                   means.floats(),
                   true,
                   means.count(),
                   0,
                   1 / count,
                   variances.floats()});
    follow(*runningMeans_, means, 1);
    follow(*runningVariances_, variances, count / std::max(count - 1, 1.0F));
  }
  compute.run(
      op::NormalizeChannels{values.floats(), means.floats(), variances.floats(),
                            gain_->values.floats(), bias_->values.floats(), normalized_.values()},
      Rows::of(values));
}

void BatchNorm::follow(const Parameter& running, const Array& batch, float factor) {
  if (net_->sites().pass().kind == Pass::Kind::Training) {
    const Values own = running.values.values();
    net_->compute().run(op::Combine{own, batch.values(), own, 1 - momentum_, momentum_ * factor},
                        Rows::of(batch));
  }
}

void BatchNorm::backward(const Array& gradient) {
  Compute& compute = net_->compute();
  const Array normalized = std::exchange(normalized_, {});
  if (momentum_ == 0) {
    net_->sumInto(*bias_, gradient);
    net_->sumInto(*gain_, gradient, normalized);
    // The statistics do not depend on the batch, so its sums drop out of the gradient.
    const Array none = net_->zeros(gain_->extents);
    compute.run(op::NormalizeChannelsBack{gradient.floats(), gradient.values(),
                                          runningVariances_->values.floats(),
                                          gain_->values.floats(), none.floats(), none.floats()},
                Rows::of(gradient));
    return;
  }
  const Array variances = std::exchange(variances_, {});
  const auto sumsTimes = [&](const Array& factors, Parameter& parameter) {
    const Array sums = compute.array(variances.extents);
    net_->sumRows({.values = gradient.values(),
                   .factors = factors.values(),
                   .columns = sums.count(),
                   .sums = sums.floats()});
    net_->sumInto(parameter, sums);
    return sums;
  };
  const Array sums = sumsTimes({}, *bias_);
  const Array weightedSums = sumsTimes(normalized, *gain_);
  compute.run(
      op::NormalizeChannelsBack{gradient.floats(), normalized.values(), variances.floats(),
                                gain_->values.floats(), sums.floats(), weightedSums.floats()},
      Rows::of(gradient));
}

}  // namespace taper
