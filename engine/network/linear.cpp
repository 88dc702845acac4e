#include "engine/network/linear.h"

namespace taper {

// Tensors are taken by value throughout, so that each is freed as soon as it has been used.

Array multiply(Compute& compute, const Operand& first, const Operand& second,
               const Destination& destination) {
  const Extents extents{first.lanes(), second.lanes(), first.elements.extents.matrices};
  const bool adds = static_cast<bool>(destination.total);
  const Array out = adds ? destination.total : compute.array(extents, destination.elementSize);
  compute.multiply(first, second, out, adds);
  return out;
}

Linear::Linear(Parts& parts, const std::string& name, const LinearShape& shape)
    : parts_(&parts),
      weightSite_(parts.sites().add(SiteId::of(name, Role::Weight, shape.kind))),
      gradientSite_(parts.sites().add(SiteId::of(name, Role::OutputGradient, shape.kind))),
      weight_(&parts.addNormal(name + ".weight", {shape.outputs, shape.inputs}, shape.sigma)) {
  if (!shape.sharesInput) {
    inputSite_ = parts.sites().add(SiteId::of(name, Role::Activation, shape.kind));
  }
  weight_->gradientSite = parts.sites().add(SiteId::of(name, Role::WeightGradient));
  if (shape.biased) {
    bias_ = &parts.addConstant(name + ".bias", shape.outputs, 0);
  }
}

Array Linear::forward(Feed input, const Destination& destination) {
  const Operands operands = parts_->sites().quantize(inputSite_, std::exchange(input, {}));
  if (parts_->saves()) {
    input_ = operands.byRows;
  }
  return apply(operands.byColumns, destination);
}

Array Linear::backward(Array gradient) {
  const Operand ofOutput = learn(std::move(gradient), std::exchange(input_, {}));
  return inputGradient(ofOutput);
}

Array Linear::apply(const Operand& input, const Destination& destination) {
  if (!weight_->operands.byColumns.elements) {
    weight_->operands = parts_->sites().quantize(weightSite_, {weight_->values});
  }
  const Array out = multiply(parts_->compute(), input, weight_->operands.byColumns, destination);
  if (bias_ != nullptr) {
    parts_->add(out, bias_->values);
  }
  return out;
}

Operand Linear::learn(Array gradient, Operand input) {
  if (bias_ != nullptr) {
    parts_->sumInto(*bias_, gradient);
  }
  const Operands operands = parts_->sites().quantize(gradientSite_, {std::move(gradient)});
  parts_->compute().multiply(operands.byRows, std::exchange(input, {}), weight_->gradient,
                             weight_->addsGradient());
  return operands.byColumns;
}

Array Linear::inputGradient(const Operand& gradient, const Destination& destination) {
  return multiply(parts_->compute(), gradient, weight_->operands.byRows, destination);
}

}  // namespace taper
