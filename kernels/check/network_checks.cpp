#include <cmath>
#include <sstream>

#include "kernels/check/network_cases.h"
#include "kernels/network/reference.h"

namespace taper {
namespace {

bool isNear(float found, float expected, float tolerance) {
  if (!isFinite(expected)) {
    return isNan(expected) ? isNan(found) : found == expected;
  }
  return std::fabs(found - expected) <= tolerance * std::max(1.0F, std::fabs(expected));
}

std::vector<CaseOutcome> allOutcomes(Compute& compute, Depth depth) {
  std::vector<CaseOutcome> outcomes = operationOutcomes(compute);
  std::ranges::move(encodingOutcomes(compute, depth), std::back_inserter(outcomes));
  std::ranges::move(productOutcomes(compute, depth), std::back_inserter(outcomes));
  return outcomes;
}

}  // namespace

std::string firstDifference(const std::vector<CaseOutcome>& found,
                            const std::vector<CaseOutcome>& expected) {
  for (std::size_t index = 0; index < expected.size(); ++index) {
    const auto& [name, values, tolerance] = expected[index];
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (const float value = found.at(index).values.at(i); !isNear(value, values[i], tolerance)) {
        std::ostringstream text;
        text.precision(9);
        text << name << " has " << value << " for " << values[i] << " at element " << i;
        return text.str();
      }
    }
  }
  return {};
}

std::string checkTraining(Device& device, Depth depth) {
  return firstDifference(allOutcomes(*device.compute(), depth),
                         allOutcomes(*makeReferenceCompute(), depth));
}

}  // namespace taper
