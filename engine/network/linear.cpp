#include "engine/network/linear.h"

#include "kernels/network/block_codes.h"

namespace taper {

// Tensors are taken by value throughout, so that each is freed as soon as it has been used.

Array multiply(Compute& compute, const Operand& first, const Operand& second,
               const Destination& destination) {
  const Extents extents{first.lanes(), second.lanes(), first.elements.extents.matrices};
  const bool adds = static_cast<bool>(destination.total);
  const Array out = adds ? destination.total : compute.array(extents, destination.elementSize);
  multiplyInto(compute, first, second, out, adds);
  return out;
}

Linear::Linear(NetworkContext& net, const std::string& name, const LinearShape& shape)
    : net_(&net), entry_{name, shape.kind, shape.tied, shape.tied != nullptr} {
  Sites& sites = net.sites();
  entry_.weightSite = sites.add(SiteId::of(name, Role::Weight, shape.kind));
  entry_.gradientSite = sites.add(SiteId::of(name, Role::OutputGradient, shape.kind));
  if (!entry_.tied) {
    net.addWeights(entry_, {shape.outputs, shape.inputs}, shape.sigma);
  }
  if (!shape.sharesInput) {
    entry_.inputSite = sites.add(SiteId::of(name, Role::Activation, shape.kind));
  }
  entry_.weight->gradientSite = sites.add(SiteId::of(name, Role::WeightGradient));
  if (shape.biased) {
    bias_ = &net.addConstant(name + ".bias", shape.outputs, 0);
  }
  entry_.stage = net.stage();
  entry_.firstSibling =
      shape.followsSibling ? net.layers().back().firstSibling : net.layers().size();
  net.layers().push_back(entry_);
}

Array Linear::forward(SiteInput input, const Destination& destination) {
  const Operands operands = net_->sites().quantize(inputSite(), std::exchange(input, {}));
  if (net_->saves()) {
    input_ = operands.byRows;
  }
  return apply(operands.byColumns, destination);
}

Array Linear::backward(Array gradient, const Destination& destination) {
  const Operand ofOutput = backwardToWeights(std::move(gradient), std::exchange(input_, {}));
  return inputGradient(ofOutput, destination);
}

Array Linear::apply(const Operand& input, const Destination& destination) {
  Compute& compute = net_->compute();
  const bool adapted = entry_.loraA != nullptr;
  // The adapter's product is added to the result, and only FP32 can be added to.
  const Array out = multiply(compute, input, net_->weightsFor(entry_, input),
                             adapted ? Destination{destination.total} : destination);
  if (adapted) {
    const Array lowRank = multiply(compute, input, {entry_.loraA->values});
    multiply(compute, {lowRank}, {entry_.loraB->values}, {out});
    lowRank_ = net_->saves() ? lowRank : Array();
  }
  if (bias_ != nullptr) {
    net_->add(out, bias_->values);
  }
  const bool narrows = !destination.total && out.elementSize != destination.elementSize;
  return narrows ? net_->write({out}, destination.elementSize) : out;
}

Operand Linear::backwardToWeights(Array gradient, Operand input) {
  Compute& compute = net_->compute();
  const auto giveGradient = [&](Parameter& parameter, const Operand& first, const Operand& second) {
    const auto write = [&](const Array& total, bool adds) {
      multiplyInto(compute, first, second, total, adds);
    };
    net_->giveGradient(parameter, write, true);
  };
  if (bias_ != nullptr) {
    net_->sumInto(*bias_, gradient);
  }
  const Operands ofOutput = net_->sites().quantize(entry_.gradientSite, {std::move(gradient)});
  if (entry_.loraA != nullptr) {
    giveGradient(*entry_.loraB, ofOutput.byRows, byRows(lowRank_));
    lowRank_ = multiply(compute, ofOutput.byColumns, byRows(entry_.loraB->values));
    giveGradient(*entry_.loraA, byRows(lowRank_), input);
  }
  giveGradient(*entry_.weight, ofOutput.byRows, std::exchange(input, {}));
  return ofOutput.byColumns;
}

Array Linear::inputGradient(const Operand& gradient, const Destination& destination) {
  Compute& compute = net_->compute();
  const Array out = multiply(compute, gradient, net_->operandsOf(entry_).byRows, destination);
  if (entry_.loraA != nullptr) {
    multiply(compute, {std::exchange(lowRank_, {})}, byRows(entry_.loraA->values), {out});
  }
  return out;
}

}  // namespace taper
