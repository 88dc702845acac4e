#include "engine/network/parts.h"

#include <numeric>

#include "datasets/synthetic.h"

namespace taper {

Parameter& Parts::add(std::string name, const Extents& extents, const std::vector<float>& values,
                      bool trained) {
  Parameter& parameter = parameters_.emplace_back(Parameter{std::move(name)});
  parameter.values = compute_->arrayOf(values, extents, Use::Parameters);
  if (trained) {
    parameter.gradient = compute_->array(extents, kFloatSize, Use::Gradients);
  }
  return parameter;
}

Parameter& Parts::addNormal(std::string name, const Extents& extents, double sigma) {
  const std::uint32_t seed = mixBits(seed_) + static_cast<std::uint32_t>(parameters_.size());
  const std::size_t count = extents.count();
  return add(std::move(name), extents,
             sigma > 0 ? normalValues(count, sigma, seed) : std::vector<float>(count), true);
}

Parameter& Parts::addConstant(std::string name, std::size_t count, float value, bool trained) {
  return add(std::move(name), {1, count}, std::vector(count, value), trained);
}

void Parts::roundGradients() {
  for (const Parameter& parameter : parameters_) {
    if (!parameter.gradientSite) {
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

void Parts::endStep() {
  for (Parameter& parameter : parameters_) {
    parameter.operands = {};
    parameter.hasGradient = false;
  }
}

Array Parts::write(const Feed& feed, std::size_t elementSize) const {
  const Array out = compute_->array(feed.values.extents, elementSize);
  compute_->run(op::Write{feed.source(), out.values()}, {out.count()});
  return out;
}

void Parts::add(const Array& total, const Array& rows) const {
  compute_->run(op::Combine{total.values(), rows.values(), total.values()}, Rows::of(total));
}

// In two stages, so that there is work for many threads, and the sums stay short.
void Parts::sumRows(op::SumColumns terms) const {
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

void Parts::sumInto(Parameter& parameter, const Array& gradient, const Array& factors) const {
  sumRows({.values = gradient.values(),
           .factors = factors.values(),
           .columns = parameter.values.count(),
           .sums = parameter.gradient.floats(),
           .adds = parameter.addsGradient()});
}

}  // namespace taper
