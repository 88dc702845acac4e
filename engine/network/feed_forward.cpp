#include "engine/network/feed_forward.h"

namespace taper {
namespace {

std::optional<Linear> gateOf(NetworkContext& net, const std::string& name,
                             const FeedForwardShape& shape) {
  if (!shape.kind.gated || shape.joinsGate) {
    return std::nullopt;
  }
  return Linear(net, name + shape.names.gate,
                {shape.width, shape.hidden, shape.sigma, shape.biased, SiteKind::Ordinary,
                 shape.sharesInput});
}

op::Combine productOf(const Array& first, const Array& second, const Array& out) {
  return {
      .first = first.values(), .second = second.values(), .out = out.values(), .multiplies = true};
}

}  // namespace

FeedForward::FeedForward(NetworkContext& net, const std::string& name,
                         const FeedForwardShape& shape)
    : net_(&net),
      activation_(shape.kind.activation),
      mode_(shape.mode),
      isGated_(shape.kind.gated),
      sharesInput_(shape.sharesInput || !shape.kind.gated || shape.joinsGate),
      gate_(gateOf(net, name, shape)),
      up_(net, name + shape.names.up,
          {shape.width, (shape.joinsGate ? 2 : 1) * shape.hidden, shape.sigma, shape.biased,
           SiteKind::Ordinary, false, nullptr, gate_.has_value()}),
      down_(net, name + shape.names.down,
            {shape.hidden, shape.outputs, shape.sigma, shape.biased, SiteKind::Hidden}) {}

SiteInput FeedForward::project(const Saved& saved) {
  const Destination kept{.elementSize = net_->sites().savedSize()};
  SiteInput projected{up_.apply(saved.input.byColumns, kept), activation_};
  if (gate_) {
    projected.gate = gate_->apply(saved.gateInput.byColumns, kept);
  } else if (isGated_) {
    const std::size_t hidden = down_.extents().columns;
    projected.gate = net_->columnsOf(projected.values, 0, hidden);
    projected.values = net_->columnsOf(projected.values, hidden, hidden);
  }
  return projected;
}

Array FeedForward::activateUnfused(Saved& saved) {
  const SiteInput& projected = saved.projected;
  const std::size_t size = projected.values.elementSize;
  if (!isGated_) {
    return net_->write(projected, size);
  }
  saved.activatedGate = net_->write({projected.gate, activation_}, size);
  const Array hidden = net_->compute().array(projected.values.extents, size);
  net_->compute().run(productOf(saved.activatedGate, projected.values, hidden), {hidden.count()});
  return hidden;
}

Array FeedForward::forward(Array input, const Destination& destination) {
  Sites& sites = net_->sites();
  const bool recomputes = mode_ == FfnMode::Recompute;
  Saved saved;
  saved.input = sites.quantize(up_.inputSite(), {input});
  saved.gateInput = sharesInput_ ? saved.input : sites.quantize(gate_->inputSite(), {input});
  input = {};
  saved.projected = project(saved);
  const Operands hidden = sites.quantize(
      down_.inputSite(),
      mode_ == FfnMode::Unfused ? SiteInput{activateUnfused(saved)} : saved.projected, recomputes);
  saved.hidden = hidden.byRows;
  if (recomputes) {
    saved.projected = {};
  } else {
    saved.input.byColumns = saved.gateInput.byColumns = {};
  }
  saved_ = net_->saves() ? std::move(saved) : Saved();
  return down_.apply(hidden.byColumns, destination);
}

Array FeedForward::activateBack(const Array& gradient, const SiteInput& projected,
                                const Array& activatedGate) {
  Compute& compute = net_->compute();
  const Rows rows{gradient.count()};
  const Array ofGate = isGated_ ? compute.array(gradient.extents) : Array();
  if (activatedGate) {
    compute.run(productOf(gradient, projected.values, ofGate), rows);
    compute.run(productOf(gradient, activatedGate, gradient), rows);
    compute.run(op::ActivateBack{SiteInput{projected.gate, activation_}.source(), ofGate.floats()},
                rows);
  } else {
    compute.run(op::ActivateBack{projected.source(), gradient.floats(), ofGate.floats()}, rows);
  }
  return ofGate;
}

Array FeedForward::backward(Array gradient) {
  Saved saved = std::exchange(saved_, {});
  if (mode_ == FfnMode::Recompute) {
    saved.projected = project(saved);
    saved.hidden = net_->sites().complete(down_.inputSite(), saved.projected, saved.hidden);
  }
  Array ofUp =
      down_.inputGradient(down_.backwardToWeights(std::move(gradient), std::move(saved.hidden)));
  Array ofGate = activateBack(ofUp, std::exchange(saved.projected, {}),
                              std::exchange(saved.activatedGate, {}));
  if (isGated_ && !gate_) {
    const Array both = net_->compute().array({ofUp.extents.rows, 2 * ofUp.extents.columns});
    net_->putColumns(both, 0, std::exchange(ofGate, {}));
    net_->putColumns(both, ofUp.extents.columns, ofUp);
    ofUp = both;
  }
  const Array ofInput =
      up_.inputGradient(up_.backwardToWeights(std::move(ofUp), saved.input.byRows));
  return gate_ ? gate_->inputGradient(
                     gate_->backwardToWeights(std::move(ofGate), saved.gateInput.byRows), {ofInput})
               : ofInput;
}

}  // namespace taper
