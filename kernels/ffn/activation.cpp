#include "kernels/ffn/activation.h"

#include <cmath>
#include <numbers>

namespace taper {

double activate(Activation activation, double x) {
  const auto timesSigmoid = [x](double argument) { return x / (1 + std::exp(-argument)); };
  switch (activation) {
    case Activation::Relu:
      return x < 0 ? 0 : x;
    case Activation::Gelu:
      return 0.5 * x * std::erfc(-x / std::numbers::sqrt2);
    case Activation::GeluTanh:
      return timesSigmoid(x * (kGeluLinear + kGeluCubic * x * x));
    case Activation::GeluSigmoid:
      return timesSigmoid(kGeluSigmoidSlope * x);
    case Activation::Silu:
      break;
  }
  return timesSigmoid(x);
}

}  // namespace taper
