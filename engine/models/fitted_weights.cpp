#include "engine/models/fitted_weights.h"

namespace taper {

void FittedWeights::add(const std::string& name, const OperandPlan& plan, RoundedMatrix matrix) {
  RowStore& store = store_ ? *store_ : store_.emplace();
  const RowStore::Entry codes = store.add(std::exchange(matrix.codes, {}));
  const RowStore::Entry words = store.add(std::exchange(matrix.scales.words, {}));
  const RowStore::Entry wide = store.add(std::exchange(matrix.wide, {}));
  stored_.emplace(name, Stored{plan, std::move(matrix), codes, words, wide});
}

const FittedWeights::Stored* FittedWeights::storedFor(const std::string& name,
                                                      const OperandPlan& plan) const {
  const auto [first, end] = stored_.equal_range(name);
  const auto found =
      std::find_if(first, end, [&plan](const auto& entry) { return entry.second.plan == plan; });
  return found != end ? &found->second : nullptr;
}

bool FittedWeights::has(const Parameter& weight, const OperandPlan& plan) const {
  return storedFor(weight.name, plan) != nullptr ||
         file_->isStoredAs(weight.name, weight.extents, plan);
}

std::optional<RoundedMatrix> FittedWeights::find(const std::string& name,
                                                 const OperandPlan& plan) const {
  const Stored* stored = storedFor(name, plan);
  if (stored == nullptr) {
    return std::nullopt;
  }
  RoundedMatrix matrix = stored->outline;
  matrix.codes = store_->read<std::byte>(stored->codes);
  matrix.scales.words = store_->read<std::uint32_t>(stored->words);
  matrix.wide = store_->read(stored->wide);
  return matrix;
}

std::vector<float> FittedWeights::loadPrepared(const std::string& name, const Extents& extents,
                                               const OperandPlan& plan) const {
  const std::optional<RoundedMatrix> matrix = find(name, plan);
  return matrix ? matrix->values() : file_->loadPrepared(name, extents, plan);
}

std::optional<RoundedMatrix> FittedWeights::loadRounded(const std::string& name,
                                                        const Extents& extents,
                                                        const OperandPlan& plan) const {
  return storedFor(name, plan) != nullptr ? find(name, plan)
                                          : file_->loadRounded(name, extents, plan);
}

}  // namespace taper
