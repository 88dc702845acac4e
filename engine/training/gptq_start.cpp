#include "engine/training/gptq_start.h"

#include <map>

#include "engine/recipe/steps/step_kinds.h"

namespace taper {
namespace {

class GptqStart final : public ParameterSource {
public:
  GptqStart(std::shared_ptr<const ParameterSource> fitted, std::map<std::string, OperandPlan> plans)
      : fitted_(std::move(fitted)), plans_(std::move(plans)) {}

  void check(const std::string& name, const Extents& extents) const override {
    fitted_->check(name, extents);
  }

  std::vector<float> loadRows(const std::string& name, const Extents& extents,
                              std::span<const IndexRange> rows, const Job& job) const override {
    const auto plan = plans_.find(name);
    if (plan == plans_.end()) {
      return fitted_->loadRows(name, extents, rows, job);
    }
    const std::vector<float> all = fitted_->loadPrepared(name, extents, plan->second);
    std::vector<float> values;
    for (const IndexRange& range : rows) {
      values.insert(values.end(), all.data() + range.begin * extents.columns,
                    all.data() + range.end * extents.columns);
    }
    undoSteps(plan->second.steps, Role::Weight, values, extents.columns);
    return values;
  }

  std::vector<float> loadPrepared(const std::string& /*name*/, const Extents& /*extents*/,
                                  const OperandPlan& /*plan*/) const override {
    return {};
  }

  std::optional<RoundedMatrix> loadRounded(const std::string& /*name*/, const Extents& /*extents*/,
                                           const OperandPlan& /*plan*/) const override {
    return std::nullopt;
  }

private:
  std::shared_ptr<const ParameterSource> fitted_;
  std::map<std::string, OperandPlan> plans_;
};

}  // namespace

std::shared_ptr<const ParameterSource> gptqStartOf(LoadedModel& model, const Recipe& recipe) {
  const RecipePlans all = model.plansOf(recipe);
  std::map<std::string, OperandPlan> plans;
  for (const LayerEntry& layer : model.layers()) {
    const OperandPlan& plan = all.bySite[layer.weightSite];
    if (!layer.tied && findStep(plan.steps, gptqStep()) != nullptr &&
        model.weights().has(*layer.weight, plan)) {
      plans.emplace(layer.weight->name, plan);
    }
  }
  return plans.empty() ? nullptr
                       : std::make_shared<GptqStart>(model.sharedWeights(), std::move(plans));
}

}  // namespace taper
