#include "engine/memory/memory_counter.h"

namespace taper {

OperandPlan MemoryCounter::planOf(const SiteId& site) const {
  if (listed_ != nullptr) {
    listed_->push_back(site);
  }
  return planOperand(*recipe_, site, placement_->use);
}

void MemoryCounter::parameters(std::size_t count, Split split) {
  addValues(count, split, rank_ == 0);
}

void MemoryCounter::table(const Extents& extents, Split split) {
  addValues(extents.count(), split, rank_ == 0,
            rank_ == 0 && extents.rows > 1 ? recipe_->training.storage : StorageRules());
}

void MemoryCounter::addLearning(std::size_t count, Split split, const StorageRules& rules) {
  LayerCosts& layer = layers_.back();
  const auto bytesIn = [&](const Format* format) {
    return share(rules.bytes(*format, count), split);
  };
  layer.gradients += bytesIn(rules.gradients);
  layer.optimizer += bytesIn(rules.momentum) +
                     (placement_->optimizer == OptimizerKind::AdamW ? bytesIn(rules.variance) : 0) +
                     (placement_->averages ? bytesIn(rules.weights) : 0);
}

void MemoryCounter::addValues(std::size_t count, Split split, bool learns,
                              const StorageRules& rules) {
  LayerCosts& layer = layers_.back();
  layer.parameters += static_cast<double>(count);
  layer.weights += share(infers() ? count * savedSize_ : rules.bytes(*rules.weights, count), split);
  if (learns && !infers()) {
    addLearning(count, split, rules);
    layer.gradientsToReplicas += share(count * kFloatSize, split);
    if (rules.gradients->bits < 32) {
      layer.unstoredGradient = std::max(layer.unstoredGradient, share(count * kFloatSize, split));
    }
  }
}

void MemoryCounter::weights(const std::string& layer, const Extents& extents, SiteKind kind,
                            bool tied) {
  LayerCosts& costs = layers_.back();
  const SiteId site = SiteId::of(layer, Role::Weight, kind);
  // The two ends of a pipeline each hold a tied matrix, with all that training keeps for it.
  const bool isHeldAlready = tied && placement_->stages == 1;
  costs.parameters += tied ? 0 : static_cast<double>(extents.count());
  if (infers()) {
    const OperandPlan plan = planOf(site);
    const bool isTheTable = isHeldAlready && plan.isPlain(savedSize_) && !plan.simulated;
    costs.weights += isTheTable ? 0 : share(plan.servedBytes(extents), Split::Yes);
    return;
  }
  const StorageRules rules = rank_ == 0 ? recipe_->training.storage : StorageRules();
  const double narrow = copies(site, extents, rules.weights->bits / 8, Split::Yes);
  costs.weights += narrow;
  remember(planOf(site), extents, Split::Yes);
  if (isHeldAlready) {
    return;
  }
  const double master = share(rules.bytes(*rules.weights, extents.count()), Split::Yes);
  const bool adapted = rank_ > 0 && kind != SiteKind::HighPrecision;
  (narrow > 0 ? costs.master : costs.weights) += adapted && narrow > 0 ? 0 : master;
  if (rank_ > 0) {
    addValues(adapted ? rank_ * (extents.rows + extents.columns) : 0, Split::Yes, true);
    return;
  }
  addLearning(extents.count(), Split::Yes, rules);
  if (rules.gradients->bits < 32) {
    const std::size_t size = rules.gradients->bits == 8 ? kBf16Size : kFloatSize;
    costs.unstoredGradient = std::max(costs.unstoredGradient, values(extents, size, Split::Yes));
  }
  const OperandPlan sent = planOf(SiteId::of(layer, Role::WeightGradient));
  costs.gradientsToReplicas += share(sent.bytes(extents, Summed::Columns), Split::Yes);
}

void MemoryCounter::cache(const SiteId& site, const Extents& token, std::size_t tokens,
                          Split split) {
  if (infers()) {
    layers_.back().cache += share(planOf(site).servedBytes(token) * tokens, split);
  }
}

double MemoryCounter::values(const Extents& extents, std::size_t elementSize, Split split) const {
  return share(extents.count() * elementSize, split);
}

double MemoryCounter::operand(const SiteId& site, const Extents& extents, Split split) {
  const OperandPlan plan = planOf(site);
  remember(plan, extents, split);
  return share(plan.bytes(extents, Summed::Rows), split);
}

void MemoryCounter::saveInput(const SiteId& site, const Extents& extents, bool isHeldAlready) {
  const double bytes = operand(site, extents);
  save(isHeldAlready && copies(site, extents, kFloatSize) == 0 ? 0 : bytes);
}

double MemoryCounter::copies(const SiteId& site, const Extents& extents, std::size_t sourceSize,
                             Split split) const {
  const OperandPlan plan = planOf(site);
  if (plan.isPlain(sourceSize) && !plan.simulated) {
    return 0;
  }
  const std::size_t second = plan.servesBothWays(extents) ? 0 : plan.bytes(extents, Summed::Rows);
  return share(plan.bytes(extents, Summed::Columns) + second, split);
}

double MemoryCounter::packing(const SiteId& site, const Extents& extents, Split split) const {
  const OperandPlan plan = planOf(site);
  return plan.isPacked ? values(extents, plan.mixesRows ? 1 + kFloatSize : 1, split) : 0;
}

void MemoryCounter::remember(const OperandPlan& plan, const Extents& extents, Split split) {
  std::size_t tiles = plan.gridOf(extents, Summed::Columns).tileCount();
  tiles += plan.servesBothWays(extents) ? 0 : plan.gridOf(extents, Summed::Rows).tileCount();
  layers_.back().scaleHistory += share(tiles * plan.policy.timing.memorySize() * kFloatSize, split);
}

void MemoryCounter::enterExperts(std::size_t count, const std::function<void(std::size_t)>& enter) {
  if (!takesExpertsAlike_) {
    for (std::size_t index = 0; index < count; ++index) {
      enter(index);
    }
    return;
  }
  using Costs = LayerCosts;
  const Costs before = layers_.back();
  enter(0);
  for (double Costs::* cost :
       {&Costs::parameters, &Costs::weights, &Costs::master, &Costs::gradients, &Costs::optimizer,
        &Costs::scaleHistory, &Costs::saved, &Costs::gradientsToReplicas,
        &Costs::gradientsToShards}) {
    layers_.back().*cost += static_cast<double>(count - 1) * (layers_.back().*cost - before.*cost);
  }
}

void MemoryCounter::sendToShards(const SiteId& site, const Extents& extents) {
  layers_.back().gradientsToShards +=
      share(planOf(site).bytes(extents, Summed::Columns), Split::No);
}

void MemoryCounter::sendToStage(const SiteId& site, const Extents& extents) {
  layers_.back().gradientToStage = share(planOf(site).bytes(extents, Summed::Columns), Split::No);
}

std::vector<SiteId> ModelOutline::sites(bool takesExpertsAlike) const {
  const Recipe any;
  const Placement whole;
  MemoryCounter counter(any, whole, 0);
  if (takesExpertsAlike) {
    counter.takeExpertsAlike();
  }
  std::vector<SiteId> all;
  counter.listSitesIn(all);
  enter(counter, 1);
  return all;
}

}  // namespace taper
