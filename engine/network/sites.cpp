#include "engine/network/sites.h"

#include <algorithm>
#include <utility>

#include "engine/quantize/rounded_matrix.h"
#include "engine/recipe/steps/step_kinds.h"
#include "kernels/network/block_codes.h"
#include "kernels/product/operands.h"

namespace taper {

std::vector<float> laneMaxima(Compute& compute, const SiteInput& input, Summed along) {
  const Extents& extents = input.values.extents;
  Operand lanes{.grid = gridOf(extents, along, 1, extents.count()), .summed = along};
  lanes.scales = compute.array({1, lanes.grid.tileCount()});
  const Array statistics = compute.arrayOf(std::vector<SiteStatistics>(1), {1, 1});
  compute.findMaxima(input.source(), {&lanes, 1}, statistics.as<SiteStatistics>());
  return compute.read(lanes.scales);
}

std::size_t Sites::add(SiteId id) {
  ids_.push_back(std::move(id));
  states_.emplace_back();
  return ids_.size() - 1;
}

void Sites::setRecipe(const Recipe& recipe, RecipeUse use) {
  setPlans(plansOf(recipe, use));
}

RecipePlans Sites::plansOf(const Recipe& recipe, RecipeUse use) const {
  const Recipe widened = use == RecipeUse::Training ? withWideLastBlocks(recipe, ids_) : recipe;
  std::vector<OperandPlan> plans(ids_.size());
  std::ranges::transform(ids_, plans.begin(),
                         [&](const SiteId& id) { return planOperand(widened, id, use); });
  return {plans, savedSizeOf(recipe)};
}

void Sites::setPlans(const RecipePlans& plans) {
  for (std::size_t site = 0; site < ids_.size(); ++site) {
    if (states_[site].plan != plans.bySite[site]) {
      states_[site].plan = plans.bySite[site];
      states_[site].history = {};
    }
  }
  savedSize_ = plans.savedSize;
}

void Sites::setProtected(const std::string& layer, bool isProtected) {
  for (std::size_t site = 0; site < ids_.size(); ++site) {
    State& state = states_[site];
    if (ids_[site].layer == layer && std::exchange(state.isProtected, isProtected) != isProtected) {
      state.history = {};
    }
  }
}

OperandPlan Sites::planOf(std::size_t site) const {
  const State& state = states_[site];
  if (state.isFixed) {
    return state.plan;
  }
  if (pass_.isInFp32()) {
    return OperandPlan::plain(kFloatSize);
  }
  const bool staysWide = state.isProtected && state.plan.elementSize < kFloatSize;
  return staysWide ? OperandPlan::plain(kBf16Size) : state.plan;
}

std::string Sites::productPlan(std::size_t first, std::size_t second) const {
  const auto operandAt = [this](std::size_t site) {
    const OperandPlan plan = planOf(site);
    return keepsCodes(plan)
               ? Operand{.elements = {.elementSize = 1}, .format = plan.simulated->format}
               : Operand{.elements = {.elementSize = plan.elementSize}, .format = plan.format};
  };
  return compute_->planFor(operandAt(first), operandAt(second),
                           pass_.kind == Pass::Kind::Inference);
}

// Those who watch a pass get the rounded values.
bool Sites::keepsCodes(const OperandPlan& plan) const {
  return plan.simulated && hasFastWeights(*plan.simulated->format) &&
         *plan.simulated == alongRows(*plan.simulated) && !plan.setsValuesAside() &&
         pass_.kind == Pass::Kind::Inference && !pass_.onTensor && !pass_.onErrors &&
         !pass_.onInput && !pass_.readsAll;
}

std::size_t Sites::savedSize() const {
  return pass_.isInFp32() ? kFloatSize : savedSize_;
}

SiteInput Sites::prepared(std::size_t site, const SiteInput& input) {
  const OperandPlan plan = planOf(site);
  const auto isDoneToWeights = [](const RecipeStep& step) { return &step.kind() == &gptqStep(); };
  if (input.isPrepared || (!plan.simulated && std::ranges::all_of(plan.steps, isDoneToWeights))) {
    return input;
  }
  const Extents& extents = input.values.extents;
  SteppedValues stepped = afterSteps(plan.steps, ids_[site].name, ids_[site].role,
                                     input.read(*compute_), extents.columns);
  if (keepsCodes(plan) && extents.matrices == 1 && ids_[site].forward == Summed::Columns) {
    return {.values = {.extents = extents},
            .rounded = std::make_shared<RoundedMatrix>(
                roundedMatrix(std::move(stepped), extents, plan.steps, *plan.simulated))};
  }
  std::vector<float> values = plan.simulated
                                  ? simulatedValues(std::move(stepped), extents, *plan.simulated)
                                  : std::move(stepped.values);
  if (plan.undoesSteps) {
    undoSteps(plan.steps, ids_[site].role, values, extents.columns);
  }
  return {compute_->arrayOf(values, extents, useOf(site))};
}

Operands Sites::quantize(std::size_t site, const SiteInput& given, bool postpones) {
  if (pass_.onInput) {
    pass_.onInput(site, given);
  }
  const SiteInput input = prepared(site, given);
  if (!std::exchange(states_[site].isInOrder, true)) {
    order_.push_back(site);
  }
  if (input.rounded) {
    return {operandOf(*input.rounded)};
  }
  Operands result;
  if (const OperandPlan plan = planOf(site); plan.format == nullptr) {
    result.byColumns.elements = plainValues(site, input);
    result.byRows = result.byColumns;
    // Protection watches the gradients of a layer that it has switched to BF16 too.
    if (pass_.readsAll || (states_[site].isProtected && pass_.kind != Pass::Kind::Validation)) {
      compute_->findMaxima({result.byColumns.elements.values()}, {}, statisticsOf(site));
    }
  } else if (plan.isPacked) {
    result = packedOperands(site, input, postpones);
  } else {
    std::vector<Operand> targets = scaledTargets(site, input);
    const std::span<Operand> now = std::span(targets).first(postpones ? 1 : targets.size());
    for (Operand& target : now) {
      target.elements = allocateFor(site, input.values.extents, plan.elementSize);
    }
    encode(site, input, now);
    result = {targets.front(), targets.back()};
  }
  result.byRows.summed = Summed::Rows;
  if (postpones) {
    result.byRows.elements = {};
    result.byRows.blocks = {};
  }
  report(site, input, result.byColumns);
  return result;
}

Operand Sites::operandOf(RoundedMatrix& matrix) {
  const ScaleTable& table = matrix.scales;
  if (table.kind == ScaleKind::Hif4) {
    addDoublings({reinterpret_cast<std::uint8_t*>(matrix.codes.data()), matrix.codes.size()},
                 matrix.extents.columns, table.words);
  }
  std::vector<float> scales(table.words.size());
  for (std::size_t tile = 0; tile < scales.size(); ++tile) {
    scales[tile] = table.kind == ScaleKind::Hif4 ? 1 / table.factorOf(tile) : table.scaleOf(tile);
  }
  return {compute_->arrayOf(matrix.codes, matrix.extents), matrix.format,
          compute_->tableOf(*matrix.format), compute_->arrayOf(scales, {1, scales.size()}),
          table.grid};
}

Operand Sites::packedOperand(std::size_t site, const SiteInput& input, Summed summed) {
  const OperandPlan& plan = states_[site].plan;
  const BlockEncoding rule{codecOf(site), plan.gridOf(input.values.extents, summed), summed,
                           plan.policy.rule};
  if (summed == Summed::Columns || !plan.mixesRows) {
    return encodeBlocks(*compute_, input.source(), rule, useOf(site), statisticsOf(site));
  }
  // The site's statistics are those of its own values, so the mixed ones count elsewhere.
  const Array unread = compute_->array({}, sizeof(SiteStatistics));
  compute_->clear(unread);
  const Array mixed =
      mixedRows(*compute_, input.activation ? input.written(*compute_) : input.values);
  Operand operand =
      encodeBlocks(*compute_, {mixed.values()}, rule, useOf(site), unread.as<SiteStatistics>());
  operand.isMixed = true;
  return operand;
}

Operands Sites::packedOperands(std::size_t site, const SiteInput& input, bool postpones) {
  // Each pass over the values would work the activation out again.
  const SiteInput written = input.activation ? SiteInput{input.written(*compute_)} : input;
  const Operand byColumns = packedOperand(site, written, Summed::Columns);
  const bool servesBoth =
      postpones || isOneWay(site) || states_[site].plan.servesBothWays(input.values.extents);
  return {byColumns, servesBoth ? byColumns : packedOperand(site, written, Summed::Rows)};
}

Operand Sites::complete(std::size_t site, const SiteInput& input, Operand postponed) {
  if (planOf(site).isPacked) {
    return packedOperand(site, input, Summed::Rows);
  }
  if (postponed.format == nullptr) {
    postponed.elements = plainValues(site, prepared(site, input));
  } else {
    postponed.elements = allocateFor(site, input.values.extents, planOf(site).elementSize);
    encode(site, input, {&postponed, 1});
  }
  return postponed;
}

bool Sites::isOneWay(std::size_t site) const {
  // Weights under an adapter keep their codes for the passes that follow a validation.
  return !pass_.needsBackward() && !states_[site].isFixed && ids_[site].forward == Summed::Columns;
}

Use Sites::useOf(std::size_t site) const {
  return ids_[site].role == Role::Weight ? Use::NarrowCopies : Use::Activations;
}

Array Sites::allocateFor(std::size_t site, const Extents& extents, std::size_t elementSize) {
  return compute_->array(extents, elementSize, useOf(site));
}

Array Sites::plainValues(std::size_t site, const SiteInput& input) {
  const std::size_t size = planOf(site).elementSize;
  if (!input.activation && input.values.elementSize == size) {
    return input.values;
  }
  const Array values = allocateFor(site, input.values.extents, size);
  compute_->run(op::Write{input.source(), values.values()}, {values.count()});
  return values;
}

std::vector<Operand> Sites::scaledTargets(std::size_t site, const SiteInput& input) {
  const OperandPlan plan = planOf(site);
  const Extents& extents = input.values.extents;
  const bool infers = pass_.kind == Pass::Kind::Inference;
  std::vector<Operand> targets(isOneWay(site) || plan.servesBothWays(extents) ? 1 : 2);
  for (Operand& target : targets) {
    target.summed = &target == targets.data() ? Summed::Columns : Summed::Rows;
    target.format = plan.format;
    target.table = compute_->tableOf(*plan.format);
    target.grid = plan.gridOf(extents, target.summed);
    if (plan.isScaled()) {
      target.scales = allocateFor(site, {1, target.grid.tileCount()}, kFloatSize);
    }
  }
  // Training watches the amax even where no scale follows it.
  if (!infers || plan.followsAmax()) {
    compute_->findMaxima(input.source(), targets, statisticsOf(site));
  } else if (plan.isScaled()) {
    compute_->clear(targets.front().scales);
  }
  if (plan.isScaled()) {
    for (const Operand& target : targets) {
      chooseScales(site, target);
    }
    states_[site].history.seen += pass_.kind == Pass::Kind::Training ? 1 : 0;
  }
  return targets;
}

void Sites::chooseScales(std::size_t site, const Operand& target) {
  const ScalePolicy& policy = states_[site].plan.policy;
  ScaleHistory& history = states_[site].history;
  Array& kept = history.ofScales.at(static_cast<std::size_t>(target.summed));
  const Extents wanted{target.scales.count(), policy.timing.memorySize()};
  if (kept.count() != wanted.count()) {
    kept = compute_->array(wanted, kFloatSize, Use::Scaling);
    compute_->clear(kept);
    history.seen = 0;
  }
  Array used = kept;
  if (kept && pass_.kind != Pass::Kind::Training) {
    used = compute_->array(wanted);
    compute_->run(op::Write{{kept.values()}, used.values()}, {used.count()});
  }
  compute_->run(
      op::ChooseScales{target.scales.floats(), policy, {pass_.step, history.seen}, used.floats()},
      {target.scales.count(), 256});
}

Codec Sites::codecOf(std::size_t site) const {
  const OperandPlan& plan = states_[site].plan;
  RoundingRule rule = plan.rounding;
  if (rule.mode == Rounding::Stochastic) {
    rule.seed = mixBits(mixBits(rule.seed + pass_.seed) + static_cast<std::uint32_t>(site));
  }
  return {*plan.format, rule};
}

void Sites::encode(std::size_t site, const SiteInput& input, std::span<const Operand> targets) {
  compute_->encode(input.source(), targets, codecOf(site), statisticsOf(site));
}

void Sites::report(std::size_t site, const SiteInput& input, const Operand& operand) {
  const Extents& extents = input.values.extents;
  if (pass_.onTensor) {
    pass_.onTensor(site, extents, input.read(*compute_));
  }
  const bool isRounded =
      !operand.isPlain(kFloatSize) && operand.elements.memory != input.values.memory;
  if (pass_.onErrors && isRounded) {
    // The stride is odd, so that the samples do not keep to the same few columns.
    constexpr std::size_t kSamples = 4096;
    const std::size_t stride = extents.count() / kSamples | 1;
    const Array errors = compute_->array({1, extents.count() / stride});
    const Operand rounded = expanded(*compute_, operand);
    compute_->run(op::Decode{rounded.view(), input.source(), stride, errors.floats()},
                  {errors.count()});
    pass_.onErrors(site, compute_->read(errors));
  }
}

std::span<SiteStatistics> Sites::statisticsOf(std::size_t site) {
  if (!statistics_) {
    statistics_ =
        compute_->arrayOf(std::vector<SiteStatistics>(ids_.size()), {1, ids_.size()}, Use::Scaling);
  }
  return statistics_.as<SiteStatistics>().subspan(site, 1);
}

std::vector<SiteStatistics> Sites::takeStatistics() {
  if (!statistics_) {
    return std::vector<SiteStatistics>(ids_.size());
  }
  std::vector<SiteStatistics> statistics = compute_->read<SiteStatistics>(statistics_);
  compute_->clear(statistics_);
  return statistics;
}

}  // namespace taper
