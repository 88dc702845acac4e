#include "kernels/statistics/difference_sums.h"

namespace taper {
namespace {

void countNonfinite(DifferenceSums::Side& side, double value) {
  side.nans += std::isnan(value) ? 1 : 0;
  side.infinities += std::isinf(value) ? 1 : 0;
}

void mergeSide(DifferenceSums::Side& side, const DifferenceSums::Side& more) {
  side.nans += more.nans;
  side.infinities += more.infinities;
  side.squares += more.squares;
  side.amax = std::max(side.amax, more.amax);
}

}  // namespace

void DifferenceSums::add(double first, double second, const Tolerance& tolerance) {
  ++count;
  if (!std::isfinite(first) || !std::isfinite(second)) {
    countNonfinite(reference, first);
    countNonfinite(other, second);
    ++(first == second || (std::isnan(first) && std::isnan(second)) ? within : unmatched);
    return;
  }
  const double size = std::fabs(first);
  const double error = std::fabs(second - first);
  ++finite;
  within += error <= tolerance.at(first) ? 1 : 0;
  sameSign += (first > 0) == (second > 0) && (first < 0) == (second < 0) ? 1 : 0;
  if (first > kMask && (error != 0 || size != 0)) {
    ++informative;
    informativeSquares += first * first;
    informativeAmax = std::max(informativeAmax, size);
    informativeSquaredErrors += error * error;
  }
  mergeSide(reference, {.squares = first * first, .amax = size});
  mergeSide(other, {.squares = second * second, .amax = std::fabs(second)});
  products += first * second;
  errors += error;
  squaredErrors += error * error;
  maxError = std::max(maxError, error);
  maxRelativeError = std::max(maxRelativeError, size != 0 ? error / size : 0);
}

DifferenceSums& DifferenceSums::operator+=(const DifferenceSums& more) {
  count += more.count;
  finite += more.finite;
  unmatched += more.unmatched;
  within += more.within;
  sameSign += more.sameSign;
  informative += more.informative;
  mergeSide(reference, more.reference);
  mergeSide(other, more.other);
  informativeSquares += more.informativeSquares;
  informativeAmax = std::max(informativeAmax, more.informativeAmax);
  informativeSquaredErrors += more.informativeSquaredErrors;
  products += more.products;
  errors += more.errors;
  squaredErrors += more.squaredErrors;
  maxError = std::max(maxError, more.maxError);
  maxRelativeError = std::max(maxRelativeError, more.maxRelativeError);
  return *this;
}

double DifferenceSums::cosine() const {
  if (finite > 0 && maxError == 0) {
    return 1;
  }
  const double lengths = std::sqrt(reference.squares) * std::sqrt(other.squares);
  return std::clamp(products / lengths, -1.0, 1.0);
}

double DifferenceSums::magnitude() const {
  return informative == 0 ? 0 : std::sqrt(informativeSquares / static_cast<double>(informative));
}

double DifferenceSums::relativeError() const {
  return finite > 0 && maxError == 0 ? 0 : std::sqrt(squaredErrors / reference.squares);
}

double DifferenceSums::informativeError() const {
  return finite > 0 && informativeSquaredErrors == 0
             ? 0
             : std::sqrt(informativeSquaredErrors / informativeSquares);
}

}  // namespace taper
