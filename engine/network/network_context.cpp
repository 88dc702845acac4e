#include "engine/network/network_context.h"

#include <cmath>
#include <numeric>

#include "datasets/open/synthetic.h"
#include "kernels/base/stopwatch.h"
#include "kernels/network/block_codes.h"

namespace taper {

Parameter& NetworkContext::add(std::string name, const Extents& extents,
                               const std::vector<float>& values, bool trained) {
  Parameter& parameter = parameters_.emplace_back(
      Parameter{.name = std::move(name), .extents = extents, .stage = stage_});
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

Parameter& NetworkContext::addLoaded(const std::string& name, const Extents& extents,
                                     bool mayLearn) {
  const bool isTrained = pretraining_->mode == Pretraining::Mode::Trained;
  Parameter& parameter =
      add(name, extents, pretraining_->source->load(name, extents, pretraining_->job),
          isTrained && mayLearn);
  parameter.frozen = !isTrained;
  return parameter;
}

Parameter& NetworkContext::addNormal(const std::string& name, const Extents& extents,
                                     double sigma) {
  if (streams()) {
    pretraining_->source->check(name, extents);
    return parameters_.emplace_back(Parameter{
        .name = name, .extents = extents, .frozen = true, .mayStream = true, .stage = stage_});
  }
  return stored(pretraining_ ? addLoaded(name, extents, true)
                             : add(name, extents, nextNormalValues(extents, sigma), true));
}

Parameter& NetworkContext::stored(Parameter& parameter) {
  parameter.isStored = parameter.gradient && parameter.extents.rows > 1;
  if (parameter.isStored) {
    const StorageRules& rules = storage_.rules();
    parameter.values = storage_.converted(parameter.values, *rules.weights, Use::Parameters);
    parameter.gradient = {};
    parameter.gradient = storage_.zeros(parameter.extents, *rules.gradients, Use::Gradients);
  }
  return parameter;
}

void NetworkContext::setStorage(const StorageRules& rules) {
  if (rules == storage_.rules()) {
    return;
  }
  storage_.setRules(rules);
  for (Parameter& parameter : parameters_) {
    if (parameter.isStored) {
      stored(parameter);
    }
  }
}

Parameter& NetworkContext::addConstant(const std::string& name, std::size_t count, float value,
                                       bool trained) {
  return pretraining_ ? addLoaded(name, {1, count}, trained)
                      : add(name, {1, count}, std::vector(count, value), trained);
}

void NetworkContext::addWeights(LayerEntry& layer, const Extents& extents, double sigma) {
  layer.weight = &addNormal(layer.name + ".weight", extents, sigma);
  const bool adapts = pretraining_ && pretraining_->mode == Pretraining::Mode::Adapted;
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

void NetworkContext::hold(Parameter& parameter) {
  if (!held_.empty() && (*held_.begin())->stage != parameter.stage) {
    releaseWeights();
  }
  held_.insert(&parameter);
}

void NetworkContext::holdAll(const Job& job) {
  for (Parameter& parameter : parameters_) {
    job.check();
    parameter.values = rowsOf(parameter, IndexRange{0, parameter.extents.rows});
  }
  held_.clear();
  pretraining_->mode = Pretraining::Mode::Frozen;
}

void NetworkContext::streamAll() {
  for (Parameter& parameter : parameters_) {
    if (parameter.mayStream) {
      held_.insert(&parameter);
    }
  }
  releaseWeights();
  pretraining_->mode = Pretraining::Mode::Streamed;
}

void NetworkContext::releaseWeights() {
  for (Parameter* parameter : std::exchange(held_, {})) {
    parameter->values = {};
    parameter->operands = {};
  }
}

Array NetworkContext::valuesOf(Parameter& parameter) {
  if (!parameter.values && streams() && !parameter.isExpert) {
    hold(parameter);
    parameter.values = rowsOf(parameter, IndexRange{0, parameter.extents.rows});
  }
  return rowsOf(parameter, IndexRange{0, parameter.extents.rows});
}

Array NetworkContext::rowsOf(const Parameter& parameter, IndexRange rows) const {
  const Extents extents{rows.size(), parameter.extents.columns};
  if (parameter.values) {
    return storage_.read(parameter.values).part(rows.begin * extents.columns, extents);
  }
  return compute_->arrayOf(pretraining_->source->loadRows(parameter.name, parameter.extents,
                                                          {&rows, 1}, pretraining_->job),
                           extents, Use::Parameters);
}

Array NetworkContext::rowsOf(const Parameter& parameter, const Array& indices) const {
  if (parameter.values) {
    const StoredArray& table = parameter.values;
    return gather(table.isReadable() ? Array(table) : storage_.read(table), indices);
  }
  std::vector<IndexRange> rows;
  for (const std::size_t row : compute_->read<std::uint32_t>(indices)) {
    rows.push_back({row, row + 1});
  }
  return compute_->arrayOf(
      pretraining_->source->loadRows(parameter.name, parameter.extents, rows, pretraining_->job),
      {rows.size(), parameter.extents.columns});
}

SiteInput NetworkContext::siteInputOf(Parameter& weight, const OperandPlan& plan) {
  // Weights that learn, or that are rounded for training, are not those that were stored.
  if (pretraining_ && weight.frozen && !plan.undoesSteps) {
    std::optional<RoundedMatrix> rounded =
        sites_.keepsCodes(plan)
            ? pretraining_->source->loadRounded(weight.name, weight.extents, plan)
            : std::nullopt;
    if (rounded) {
      return {.values = {.extents = weight.extents},
              .isPrepared = true,
              .rounded = std::make_shared<RoundedMatrix>(*std::move(rounded))};
    }
    const std::vector<float> stored =
        pretraining_->source->loadPrepared(weight.name, weight.extents, plan);
    if (!stored.empty()) {
      return {.values = compute_->arrayOf(stored, weight.extents), .isPrepared = true};
    }
  }
  return {weight.values && weight.values.isReadable() ? Array(weight.values) : valuesOf(weight)};
}

Operands NetworkContext::operandsOf(const LayerEntry& layer) {
  const Parameter& weight = *layer.weight;
  // A validation pass is in FP32, and leaves the quantized copy in place for the next pass.
  if (sites_.pass().isInFp32() && weight.values) {
    return sites_.quantize(layer.weightSite, {storage_.read(weight.values)});
  }
  if (weight.operands.byColumns.hasElements() && weight.plan == sites_.planOf(layer.weightSite)) {
    return weight.operands;
  }
  if (sites_.pass().needsBackward()) {
    return quantizedWeights(layer);
  }
  compute_->wait();
  const Stopwatch stopwatch;
  const Operands operands = quantizedWeights(layer);
  compute_->wait();
  weightMilliseconds_ += stopwatch.milliseconds();
  return operands;
}

Operand NetworkContext::weightsFor(const LayerEntry& layer, const Operand& input) {
  Parameter& weight = *layer.weight;
  // Weights under an adapter have no values from which their codes could be made again.
  if (sites_.pass().kind != Pass::Kind::Inference || layer.loraA != nullptr) {
    return operandsOf(layer).byColumns;
  }
  Operand& kept = weight.operands.byColumns;
  if (kept.packed && weight.plan == sites_.planOf(layer.weightSite) && kept.packed->suits(input)) {
    return kept;
  }
  const Operand codes = operandsOf(layer).byColumns;
  const Stopwatch stopwatch;
  Operand packed = compute_->pack(codes, input);
  weightMilliseconds_ += stopwatch.milliseconds();
  if (packed.packed && kept.elements) {
    weight.operands = {packed};
  }
  return packed;
}

Operands NetworkContext::quantizedWeights(const LayerEntry& layer) {
  Parameter& weight = *layer.weight;
  if (streams()) {
    hold(weight);
  }
  weight.operands = {};
  weight.plan = sites_.planOf(layer.weightSite);
  const Operands operands = sites_.quantize(layer.weightSite, siteInputOf(weight, weight.plan));
  weight.operands = streams() && weight.isExpert ? Operands() : operands;
  return operands;
}

void NetworkContext::roundGradients() {
  for (const Parameter& parameter : parameters_) {
    if (!parameter.gradientSite || !parameter.gradient) {
      continue;
    }
    if (sites_.planOf(*parameter.gradientSite).isPlain(kFloatSize) &&
        !parameter.gradient.isFloats() && !sites_.pass().readsAll) {
      continue;
    }
    const Array gradient = storage_.read(parameter.gradient);
    const Operand rounded =
        expanded(*compute_, sites_.quantize(*parameter.gradientSite, {gradient}, true).byColumns);
    if (!rounded.isPlain(kFloatSize)) {
      compute_->run(op::Decode{.operand = rounded.view(), .out = gradient.floats()},
                    {gradient.count()});
      storage_.write(parameter.gradient, 0, gradient);
    }
  }
}

void NetworkContext::giveGradient(Parameter& parameter,
                                  const std::function<void(const Array&, bool)>& write,
                                  bool mayNarrow) {
  const StoredArray& gradient = parameter.gradient;
  if (!gradient) {
    return;
  }
  const bool adds = parameter.addsGradient();
  if (gradient.isFloats() || adds) {
    const Array total = storage_.read(gradient);
    write(total, adds);
    const auto index = static_cast<std::uint32_t>(parameter.gradientSite.value_or(0));
    storage_.write(gradient, 0, total, mixBits(~sites_.pass().seed) + index);
    return;
  }
  // BF16 loses next to nothing on the way to 8 bits, and halves the largest temporary array.
  const Array total = compute_->array(
      parameter.extents, mayNarrow && gradient.elementSize == 1 ? kBf16Size : kFloatSize);
  write(total, false);
  storage_.write(gradient, 0, total);
}

void NetworkContext::endStep() {
  for (Parameter& parameter : parameters_) {
    if (!parameter.frozen) {
      parameter.operands = {};
    }
    parameter.hasGradient = false;
  }
}

Array NetworkContext::zeros(const Extents& extents) const {
  const Array result = compute_->array(extents);
  compute_->clear(result);
  return result;
}

Array NetworkContext::gather(const Array& table, const Array& indices, const Array& factors) const {
  const Array rows = compute_->array({indices.count(), table.extents.columns});
  compute_->run(
      op::Embed{table.values(), indices.as<std::uint32_t>(), rows.floats(), factors.floats()},
      Rows::of(rows));
  return rows;
}

Array NetworkContext::columnsOf(const Array& matrix, std::size_t first, std::size_t count) const {
  const Array strip = compute_->array({matrix.extents.allRows(), count}, matrix.elementSize);
  compute_->run(
      op::CopyColumns{{matrix.values(), first, matrix.extents.columns}, {strip.values(), 0, count}},
      Rows::of(strip));
  return strip;
}

void NetworkContext::putColumns(const Array& matrix, std::size_t first, const Array& strip) const {
  const std::size_t rows = matrix.extents.allRows();
  const std::size_t count = strip.extents.columns;
  compute_->run(op::CopyColumns{{strip.values(), 0, count},
                                {matrix.values(), first, matrix.extents.columns},
                                rows / strip.extents.allRows()},
                {rows * count, count});
}

Array NetworkContext::transposed(const Array& values, std::size_t rows) const {
  const Array out = compute_->array({values.count() / rows, rows});
  compute_->run(op::Transpose{values.floats(), values.extents.columns, out.floats()},
                Rows::of(out));
  return out;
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

void NetworkContext::sumInto(Parameter& parameter, const Array& gradient, const Array& factors) {
  giveGradient(parameter, [&](const Array& total, bool adds) {
    sumRows({.values = gradient.values(),
             .factors = factors.values(),
             .columns = total.count(),
             .sums = total.floats(),
             .adds = adds});
  });
}

}  // namespace taper
