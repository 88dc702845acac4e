#include "engine/network/experts.h"

#include <numeric>

namespace taper {

Experts::Experts(NetworkContext& net, const std::string& name, const ExpertsShape& shape)
    : net_(&net),
      shape_(shape),
      router_(
          net, name + ".gate",
          {.inputs = shape.expert.width, .outputs = shape.count, .kind = SiteKind::HighPrecision}) {
  if (shape.usesSigmoid) {
    biases_ = net.compute().read(
        net.addConstant(name + ".gate.e_score_correction_bias", shape.count, 0, false).values);
  }
  for (std::size_t index = 0; index < shape.count; ++index) {
    const std::size_t first = net.parameters().size();
    experts_.push_back({FeedForward(net, name + ".experts." + std::to_string(index), shape.expert),
                        {first, net.parameters().size()}});
    for (std::size_t place = first; place < net.parameters().size(); ++place) {
      net.parameters()[place].isExpert = true;
    }
  }
  if (shape.sharedHidden > 0) {
    shared_.emplace(net, name + ".shared_experts", shape.shared());
  }
}

Array Experts::forward(const Array& input, const Destination& destination) {
  Compute& compute = net_->compute();
  Routing routing(shape_, compute.read(router_.forward({input})), biases_);
  const Array total = destination.total ? destination.total : net_->zeros(input.extents);
  for (std::size_t index = 0; index < experts_.size(); ++index) {
    const Routing::Share& share = routing.shares()[index];
    if (share.tokens.empty()) {
      continue;
    }
    const Array tokens = compute.arrayOf(share.tokens, {1, share.tokens.size()});
    const Array weights = compute.arrayOf(share.weights, tokens.extents);
    const Array output = experts_[index].block.forward(net_->gather(input, tokens));
    compute.run(op::ScatterRows{output.floats(), tokens.as<std::uint32_t>(), weights.floats(),
                                total.floats()},
                Rows::of(output));
    experts_[index].output = net_->saves() ? output : Array();
  }
  routing_ = net_->saves() ? std::move(routing) : Routing();
  return shared_ ? shared_->forward(input, {total}) : total;
}

void Experts::skip(const Expert& expert) {
  for (std::size_t place = expert.parameters.begin; place < expert.parameters.end; ++place) {
    if (Parameter& parameter = net_->parameters()[place];
        parameter.gradient && !parameter.addsGradient()) {
      net_->compute().clear(parameter.gradient);
    }
  }
}

Array Experts::backward(const Array& gradient) {
  Compute& compute = net_->compute();
  const Routing routing = std::exchange(routing_, {});
  const std::size_t width = gradient.extents.columns;
  const Array total = shared_ ? shared_->backward(gradient) : net_->zeros(gradient.extents);
  std::vector<std::vector<float>> ofWeights(experts_.size());
  for (std::size_t index = 0; index < experts_.size(); ++index) {
    const Routing::Share& share = routing.shares()[index];
    if (share.tokens.empty()) {
      skip(experts_[index]);
      continue;
    }
    const Array tokens = compute.arrayOf(share.tokens, {1, share.tokens.size()});
    const std::vector<float> outputs = compute.read(std::exchange(experts_[index].output, {}));
    const std::vector<float> ofOutputs = compute.read(net_->gather(gradient, tokens));
    for (std::size_t first = 0; first < outputs.size(); first += width) {
      ofWeights[index].push_back(
          std::inner_product(&outputs[first], &outputs[first] + width, &ofOutputs[first], 0.0F));
    }
    const Array ofInput = experts_[index].block.backward(
        net_->gather(gradient, tokens, compute.arrayOf(share.weights, tokens.extents)));
    compute.run(op::ScatterRows{ofInput.floats(), tokens.as<std::uint32_t>(), {}, total.floats()},
                Rows::of(ofInput));
  }
  return router_.backward(
      compute.arrayOf(routing.backward(shape_, ofWeights), {gradient.extents.rows, shape_.count}),
      {total});
}

}  // namespace taper
