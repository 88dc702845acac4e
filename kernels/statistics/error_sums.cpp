#include "kernels/statistics/error_sums.h"

#include <algorithm>
#include <cmath>

#include "kernels/float_bits.h"

namespace taper {

void ErrorSums::add(double input, double output, std::uint64_t times) {
  count += times;
  if (!std::isfinite(input)) {
    nonfinite += times;
    return;
  }
  const double error = std::isfinite(output) ? std::fabs(output - input) : kInfinity;
  signal += static_cast<double>(times) * (input * input);
  noise += static_cast<double>(times) * (error * error);
  maxError = std::max(maxError, error);
  underflow += input != 0 && output == 0 ? times : 0;
}

ErrorSums& ErrorSums::operator+=(const ErrorSums& other) {
  count += other.count;
  nonfinite += other.nonfinite;
  underflow += other.underflow;
  overflow += other.overflow;
  signal += other.signal;
  noise += other.noise;
  maxError = std::max(maxError, other.maxError);
  return *this;
}

double ErrorSums::mse() const {
  return count == nonfinite ? 0 : noise / static_cast<double>(count - nonfinite);
}

double ErrorSums::sqnrDb() const {
  return 10 * std::log10(signal / noise);
}

ErrorSums ErrorLanes::total() const {
  ErrorSums sums = rest;
  for (std::size_t lane = 0; lane < kLanes; ++lane) {
    sums.signal += signal[lane];
    sums.noise += noise[lane];
  }
  return sums;
}

}  // namespace taper
