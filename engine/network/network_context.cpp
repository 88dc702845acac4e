#include "engine/network/network_context.h"

#include <cmath>
#include <numeric>

#include "datasets/open/synthetic.h"

namespace taper {

Parameter& NetworkContext::add(std::string name, const Extents& extents,
                               const std::vector<float>& values, bool trained) {
  Parameter& parameter = parameters_.emplace_back(Parameter{std::move(name), extents});
  parameter.values = compute_->arrayOf(values, extents, Use::Parameters);
  if (trained) {
    parameter.gradient = compute_->array(extents, kFloatSize, Use::Gradients);
  }
  return parameter;
}

std::vector<float> NetworkContext::nextNormalValues(const Extents& extents, double sigma) const {
  const std::uint32_t seed = mixBits(seed_) + static_cast<std::uint32_t>(parameters_.size());
  const std::size_t count = extents.count();
  return sigma > 0 ? normalValues(count, sigma, seed) : std::vector<float>(count);
}

Parameter& NetworkContext::addLoaded(const std::string& name, const Extents& extents) {
  const bool trained = pretraining_->learning == Pretraining::Learning::All;
  Parameter& parameter = add(name, extents, pretraining_->load(name, extents), trained);
  parameter.frozen = !trained;
  return parameter;
}

Parameter& NetworkContext::addNormal(const std::string& name, const Extents& extents,
                                     double sigma) {
  return pretraining_ ? addLoaded(name, extents)
                      : add(name, extents, nextNormalValues(extents, sigma), true);
}

Parameter& NetworkContext::addConstant(const std::string& name, std::size_t count, float value,
                                       bool trained) {
  return pretraining_ ? addLoaded(name, {1, count})
                      : add(name, {1, count}, std::vector(count, value), trained);
}

void NetworkContext::addWeights(LayerEntry& layer, const Extents& extents, double sigma) {
  layer.weight = &addNormal(layer.name + ".weight", extents, sigma);
  const bool adapts = pretraining_ && pretraining_->learning == Pretraining::Learning::Adapters;
  if (!adapts || layer.kind == SiteKind::HighPrecision) {
    return;
  }
  layer.weight->values = {};
  sites_.fix(layer.weightSite);
  // The adapters have PEFT's names, and the variance of its initial values.
  const Extents loraA{pretraining_->rank, extents.columns};
  const Extents loraB{extents.rows, pretraining_->rank};
  const double spread = 1 / std::sqrt(3 * static_cast<double>(extents.columns));
  layer.loraA = &add(layer.name + ".lora_A.weight", loraA, nextNormalValues(loraA, spread), true);
  layer.loraB = &add(layer.name + ".lora_B.weight", loraB, nextNormalValues(loraB, 0), true);
}

Array NetworkContext::valuesOf(const Parameter& parameter) const {
  return parameter.values ? parameter.values
                          : compute_->arrayOf(pretraining_->load(parameter.name, parameter.extents),
                                              parameter.extents, Use::Parameters);
}

SiteInput NetworkContext::siteInputOf(const Parameter& weight, const OperandPlan& plan) const {
  if (pretraining_) {
    const std::vector<float> stored = pretraining_->loadPrepared(weight.name, weight.extents, plan);
    if (!stored.empty()) {
      return {.values = compute_->arrayOf(stored, weight.extents), .isPrepared = true};
    }
  }
  return {valuesOf(weight)};
}

Operands NetworkContext::operandsOf(const LayerEntry& layer) {
  Parameter& weight = *layer.weight;
  // A validation pass is in FP32, and leaves the quantized copy in place for the next pass.
  if (sites_.pass().kind == Pass::Kind::Validation && weight.values) {
    return sites_.quantize(layer.weightSite, {weight.values});
  }
  const OperandPlan plan = sites_.planOf(layer.weightSite);
  if (!weight.operands.byColumns.elements || weight.plan != plan) {
    weight.operands = {};
    weight.operands = sites_.quantize(layer.weightSite, siteInputOf(weight, plan));
    weight.plan = plan;
  }
  return weight.operands;
}

void NetworkContext::roundGradients() {
  for (const Parameter& parameter : parameters_) {
    if (!parameter.gradientSite || !parameter.gradient) {
      continue;
    }
    const Array& gradient = parameter.gradient;
    const Operand rounded = sites_.quantize(*parameter.gradientSite, {gradient}, true).byColumns;
    if (!rounded.isPlain(kFloatSize)) {
      compute_->run(op::Decode{.operand = rounded.view(), .out = gradient.floats()},
                    {gradient.count()});
    }
  }
}

void NetworkContext::endStep() {
  for (Parameter& parameter : parameters_) {
    if (!parameter.frozen) {
      parameter.operands = {};
    }
    parameter.hasGradient = false;
  }
}

void NetworkContext::add(const Array& total, const Array& rows) const {
  compute_->run(op::Combine{total.values(), rows.values(), total.values()}, Rows::of(total));
}

// The sum has two stages, so that there is work for many threads, and each sum stays short.
void NetworkContext::sumRows(op::SumColumns terms) const {
  constexpr std::size_t kGroupRows = 64;
  const std::size_t common = std::gcd(terms.columns, 256);
  const std::size_t width = common >= 32 ? common : terms.columns;
  terms.groupRows = terms.values.size() / terms.columns;
  Array partials;
  if (terms.groupRows > kGroupRows) {
    partials = compute_->array({divideRoundingUp(terms.groupRows, kGroupRows), terms.columns});
    compute_->run(op::SumColumns{terms.values, terms.factors, terms.centres, terms.squares,
                                 terms.columns, kGroupRows, 1, partials.floats()},
                  {partials.count(), width});
    terms = {partials.values(),     {},           {},         false,     terms.columns,
             partials.extents.rows, terms.factor, terms.sums, terms.adds};
  }
  compute_->run(terms, {terms.columns, width});
}

void NetworkContext::sumInto(Parameter& parameter, const Array& gradient,
                             const Array& factors) const {
  if (!parameter.gradient) {
    return;
  }
  sumRows({.values = gradient.values(),
           .factors = factors.values(),
           .columns = parameter.values.count(),
           .sums = parameter.gradient.floats(),
           .adds = parameter.addsGradient()});
}

}  // namespace taper
