#pragma once

// Version 4 of transformers has rope_theta and rope_scaling, and version 5 has rope_parameters.

#include "engine/models/families/families.h"

namespace taper {

struct RotaryDefaults {
  double base = 10'000;
  /// The share of each head that turns, if the family obeys `partial_rotary_factor`.
  std::optional<double> share;
  const char* baseKey = "rope_theta";
  bool callsLongRopeYarn = false;  ///< Phi-3's first configs did.
};

/// Returns the section that describes the rotary positions, if there is one.
std::optional<ConfigFile> ropeSectionOf(const ConfigFile& config);

/// Reads plain, linear, dynamic, Llama 3, YaRN or LongRoPE positions for heads of this size.
Rotary rotaryOf(const ConfigFile& config, const std::optional<ConfigFile>& rope,
                std::size_t headSize, const RotaryDefaults& defaults = {});

inline Rotary rotaryOf(const ConfigFile& config, std::size_t headSize,
                       const RotaryDefaults& defaults = {}) {
  return rotaryOf(config, ropeSectionOf(config), headSize, defaults);
}

/// Returns YaRN's gain for attention, for a context that is `factor` times as long as in training.
inline double yarnGain(double factor, double strength = 1) {
  return factor <= 1 ? 1 : 0.1 * strength * std::log(factor) + 1;
}

}  // namespace taper
