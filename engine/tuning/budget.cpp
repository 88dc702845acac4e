#include "engine/tuning/budget.h"

namespace taper {
namespace {

/// Treats a missing standard error as zero, since a forecast has none.
double orZero(double error) {
  return std::isnan(error) ? 0 : error;
}

/// Without labels there is no cost, and the divergence alone decides.
double costOrZero(const Quality& quality) {
  return quality.hasLabels() ? quality.cost() : 0;
}

}  // namespace

double shareOfBudget(const Quality& quality, double budget) {
  // Two halves of one text can differ in KL by a tenth, beyond what their tokens' scatter shows.
  constexpr double kDivergenceShare = 0.9;
  const double used =
      std::max((quality.expectedCost() + 2 * orZero(quality.divergenceError)) / kDivergenceShare,
               costOrZero(quality) + orZero(quality.costError));
  return quality.isFinite() ? used / std::max(budget, 1e-300) : kInfinity;
}

bool keepsBudget(const Quality& heldOut, double budget) {
  return costOrZero(heldOut) - orZero(heldOut.costError) <= budget &&
         heldOut.expectedCost() <= budget;
}

}  // namespace taper
