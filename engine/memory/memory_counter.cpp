#include "engine/memory/memory_counter.h"

namespace taper {

OperandPlan MemoryCounter::planOf(const SiteId& site) const {
  if (listed_ != nullptr) {
    listed_->push_back(site);
  }
  return planTraining(*recipe_, site);
}

void MemoryCounter::parameters(std::size_t count, Split split) {
  addValues(count, split, rank_ == 0);
}

void MemoryCounter::addValues(std::size_t count, Split split, bool learns) {
  LayerCosts& layer = layers_.back();
  const double bytes = share(count * kFloatSize, split);
  layer.parameters += static_cast<double>(count);
  layer.weights += bytes;
  layer.gradients += learns ? bytes : 0;
  layer.gradientsToReplicas += learns ? bytes : 0;
}

void MemoryCounter::weights(const std::string& layer, const Extents& extents, SiteKind kind,
                            bool tied) {
  LayerCosts& costs = layers_.back();
  const SiteId site = SiteId::of(layer, Role::Weight, kind);
  const double narrow = copies(site, extents, kFloatSize, Split::Yes);
  costs.weights += narrow;
  remember(planOf(site), extents, Split::Yes);
  if (tied) {
    return;
  }
  const double wide = values(extents, kFloatSize, Split::Yes);
  const bool adapted = rank_ > 0 && kind != SiteKind::HighPrecision;
  (narrow > 0 ? costs.master : costs.weights) += adapted && narrow > 0 ? 0 : wide;
  costs.parameters += static_cast<double>(extents.count());
  if (rank_ > 0) {
    addValues(adapted ? rank_ * (extents.rows + extents.columns) : 0, Split::Yes, true);
    return;
  }
  costs.gradients += wide;
  const OperandPlan sent = planOf(SiteId::of(layer, Role::WeightGradient));
  costs.gradientsToReplicas += share(sent.bytes(extents, Summed::Columns), Split::Yes);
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
  save(isHeldAlready && planOf(site).isPlain(kFloatSize) ? 0 : bytes);
}

double MemoryCounter::copies(const SiteId& site, const Extents& extents, std::size_t sourceSize,
                             Split split) const {
  const OperandPlan plan = planOf(site);
  if (plan.isPlain(sourceSize)) {
    return 0;
  }
  const std::size_t second = plan.servesBothWays(extents) ? 0 : plan.bytes(extents, Summed::Rows);
  return share(plan.bytes(extents, Summed::Columns) + second, split);
}

void MemoryCounter::remember(const OperandPlan& plan, const Extents& extents, Split split) {
  std::size_t tiles = plan.gridOf(extents, Summed::Columns).tileCount();
  tiles += plan.servesBothWays(extents) ? 0 : plan.gridOf(extents, Summed::Rows).tileCount();
  layers_.back().scaleHistory += share(tiles * plan.policy.timing.memorySize() * kFloatSize, split);
}

void MemoryCounter::enterAlike(std::size_t count, const std::function<void(std::size_t)>& enter) {
  if (!recipe_->overrides.empty() || listed_ != nullptr) {
    for (std::size_t index = 0; index < count; ++index) {
      enter(index);
    }
    return;
  }
  using Costs = LayerCosts;
  const Costs before = layers_.back();
  enter(0);
  for (double Costs::* cost : {&Costs::parameters, &Costs::weights, &Costs::master,
                               &Costs::gradients, &Costs::scaleHistory, &Costs::saved,
                               &Costs::gradientsToReplicas, &Costs::gradientsToShards}) {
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

}  // namespace taper
