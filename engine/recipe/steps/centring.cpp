// The parameters are the means. A float's error follows the size of each value, so inputs that lie
// around zero round better. Adding the means back after rounding gives the same product as a bias.

#include <algorithm>
#include <cmath>

#include "engine/recipe/steps/step_kinds.h"
#include "kernels/base/float_bits.h"

namespace taper {
namespace {

std::vector<StepParameters> centringCandidates(const ChannelStatistics& seen,
                                               std::optional<float> /*amount*/) {
  StepParameters means = seen.means;
  std::ranges::transform(means, means.begin(), [](float mean) { return roundToBf16(mean); });
  return {means};
}

void centreRow(std::span<const float> means, Role role, std::span<float> row,
               std::span<float> aside) {
  for (std::size_t input = 0; role != Role::Weight && input < row.size(); ++input) {
    row[input] -= means[input];
    aside[input] += means[input];
  }
}

bool areMeans(std::span<const float> means, std::size_t inputs) {
  return means.size() == inputs && std::ranges::all_of(means, isFinite<float>);
}

}  // namespace

const StepKind& centringStep() {
  static const StepKind kKind{.key = "centring",
                              .adjective = "centred",
                              .simulated = {Role::Activation},
                              .accepted = "finite numbers, one for each input",
                              .suits = areMeans,
                              .candidates = centringCandidates,
                              .apply = centreRow};
  return kKind;
}

}  // namespace taper
