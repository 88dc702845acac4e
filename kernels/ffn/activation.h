#pragma once

#include <cstdint>

namespace taper {

/// The function between a feed-forward block's products.
enum class Activation : std::uint8_t {
  Relu,
  Gelu,         ///< x Φ(x), with the exact normal distribution.
  GeluTanh,     ///< GPT-2's approximation of it.
  GeluSigmoid,  ///< x σ(1.702 x), CLIP's approximation.
  Silu,         ///< x σ(x).
};

/// GELU's tanh form is x σ(kGeluLinear x + kGeluCubic x³), since 1 + tanh u = 2 σ(2u).
constexpr double kGeluLinear = 1.5957691216057308;  // 2 √(2/π)
constexpr double kGeluCubic = 0.044715 * kGeluLinear;
constexpr double kGeluSigmoidSlope = 1.702;

/// The definition that every fast path follows. NaN stays NaN.
double activate(Activation activation, double x);

}  // namespace taper
