#include "kernels/statistics/error_sums.h"

namespace taper {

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
