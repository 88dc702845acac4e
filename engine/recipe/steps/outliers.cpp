// The parameters are the numbers of the inputs that stay in BF16, in rising order.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "engine/recipe/steps/step_kinds.h"
#include "kernels/base/float_bits.h"

namespace taper {
namespace {

/// Takes the inputs that carry the most of the output's energy, and so of its error.
std::vector<StepParameters> outlierCandidates(const ChannelStatistics& seen,
                                              std::optional<float> share) {
  StepParameters inputs(seen.means.size());
  std::iota(inputs.begin(), inputs.end(), 0.0F);
  std::ranges::stable_sort(inputs, std::greater(), [&seen](float input) {
    const auto index = static_cast<std::size_t>(input);
    return seen.inputSquares[index] * seen.weightSquares[index];
  });
  inputs.resize(std::lround(std::ceil(share.value_or(0.01F) * static_cast<float>(inputs.size()))));
  std::ranges::sort(inputs);
  return inputs.size() < seen.means.size() ? std::vector<StepParameters>{inputs}
                                           : std::vector<StepParameters>();
}

void setOutliersAside(std::span<const float> inputs, Role /*role*/, std::span<float> row,
                      std::span<float> aside) {
  for (const float input : inputs) {
    const auto index = static_cast<std::size_t>(input);
    aside[index] += roundToBf16(std::exchange(row[index], 0));
  }
}

bool areInputNumbers(std::span<const float> numbers, std::size_t inputs) {
  return !numbers.empty() && numbers.size() < inputs && numbers.front() >= 0 &&
         numbers.back() < static_cast<float>(inputs) &&
         std::ranges::adjacent_find(numbers, std::greater_equal()) == numbers.end() &&
         std::ranges::all_of(numbers, [](float own) { return own == std::floor(own); });
}

}  // namespace

const StepKind& outliersStep() {
  static const StepKind kKind{.key = "outliers",
                              .adjective = "without outliers",
                              .amounts = std::pair(1e-4F, 0.5F),
                              .simulated = {Role::Weight, Role::Activation},
                              .accepted = "the numbers of some inputs, in rising order",
                              .suits = areInputNumbers,
                              .candidates = outlierCandidates,
                              .apply = setOutliersAside};
  return kKind;
}

}  // namespace taper
