#include <algorithm>
#include <cmath>

#include "engine/recipe/steps/step_kinds.h"
#include "kernels/base/float_bits.h"

namespace taper {
namespace {

/// Returns amax(X_j)^α / amax(W_j)^(1 - α) for each input j.
StepParameters smoothingFactors(const ChannelStatistics& seen, float alpha) {
  // A channel that is zero in this sample may not be elsewhere, so a floor bounds its factor.
  static constexpr float kLeastAmax = 1e-5F;
  StepParameters factors(seen.inputMaxima.size());
  std::ranges::transform(seen.inputMaxima, seen.weightMaxima, factors.begin(),
                         [alpha](float input, float weight) {
                           return std::pow(std::max(input, kLeastAmax), alpha) /
                                  std::pow(std::max(weight, kLeastAmax), 1 - alpha);
                         });
  return factors;
}

std::vector<StepParameters> smoothingCandidates(const ChannelStatistics& seen,
                                                std::optional<float> alpha) {
  if (alpha) {
    return {smoothingFactors(seen, *alpha)};
  }
  std::vector<StepParameters> all;
  for (const float own : {0.5F, 0.2F, 0.35F, 0.65F, 0.8F}) {
    StepParameters& factors = all.emplace_back(smoothingFactors(seen, own));
    std::ranges::transform(factors, factors.begin(), [](float one) { return roundToBf16(one); });
  }
  return all;
}

void smoothRow(std::span<const float> factors, Role role, std::span<float> row,
               std::span<float> /*aside*/) {
  for (std::size_t input = 0; input < row.size(); ++input) {
    row[input] *= role == Role::Weight ? factors[input] : 1 / factors[input];
  }
}

void unsmoothRow(std::span<const float> factors, Role role, std::span<float> row) {
  for (std::size_t input = 0; input < row.size(); ++input) {
    row[input] = role == Role::Weight ? row[input] / factors[input] : row[input] * factors[input];
  }
}

bool areSmoothingFactors(std::span<const float> factors, std::size_t inputs) {
  return factors.size() == inputs && std::ranges::all_of(factors, [](float factor) {
           return factor > 0 && std::isnormal(factor) && std::isnormal(1 / factor);
         });
}

}  // namespace

const StepKind& smoothingStep() {
  static const StepKind kKind{.key = "smoothing",
                              .adjective = "smoothed",
                              .amounts = std::pair(0.0F, 1.0F),
                              .accepted = "positive numbers, one for each input",
                              .suits = areSmoothingFactors,
                              .candidates = smoothingCandidates,
                              .apply = smoothRow,
                              .undo = unsmoothRow};
  return kKind;
}

}  // namespace taper
