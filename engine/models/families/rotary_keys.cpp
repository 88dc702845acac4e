#include "engine/models/families/rotary_keys.h"

#include <algorithm>
#include <numbers>

namespace taper {
namespace {

/// Llama 3 scales low rotary frequencies down, keeps high ones, and interpolates between them.
float llama3Frequency(float frequency, const ConfigFile& rope) {
  const double factor = rope.positive("factor");
  const double low = rope.positive("low_freq_factor");
  const double high = rope.positive("high_freq_factor");
  const double turns =
      rope.positive("original_max_position_embeddings") * frequency / (2 * std::numbers::pi);
  double kept = turns < low ? 0 : 1;
  if (turns >= low && turns < high) {
    kept = (turns - low) / (high - low);
  }
  return static_cast<float>(frequency * (kept + (1 - kept) / factor));
}

/// The context that a model was trained with, and by what factor it has been stretched since.
struct Stretch {
  double original;
  double factor;

  Stretch(const ConfigFile& config, const ConfigFile& rope) {
    const char* key = "original_max_position_embeddings";
    const double longest = config.positive("max_position_embeddings", 4096);
    original = config.positive(key, rope.positive(key, longest));
    factor = rope.positive("factor", longest / original);
  }
};

/// YaRN keeps the pairs that turn often within the original context, and slows the others down.
void applyYarn(Rotary& rotary, const Stretch& stretch, const ConfigFile& rope, double base) {
  const auto pairs = static_cast<double>(rotary.frequencies.size());
  const auto pairThatTurns = [&](double times) {
    return pairs * std::log(stretch.original / (2 * std::numbers::pi * times)) / std::log(base);
  };
  double low = pairThatTurns(rope.positive("beta_fast", 32));
  double high = pairThatTurns(rope.positive("beta_slow", 1));
  if (rope.flag("truncate", true)) {
    low = std::floor(low);
    high = std::ceil(high);
  }
  low = std::max(low, 0.0);
  high = std::min(high, 2 * pairs - 1);
  for (std::size_t pair = 0; pair < rotary.frequencies.size(); ++pair) {
    const double slowed = std::clamp(
        (static_cast<double>(pair) - low) / (high == low ? 0.001 : high - low), 0.0, 1.0);
    rotary.frequencies[pair] *= static_cast<float>(1 - slowed + slowed / stretch.factor);
  }
  const double ofTurned = rope.number("mscale", 0);
  const double ofAll = rope.number("mscale_all_dim", 0);
  const double gain = ofTurned != 0 && ofAll != 0
                          ? yarnGain(stretch.factor, ofTurned) / yarnGain(stretch.factor, ofAll)
                          : yarnGain(stretch.factor);
  rotary.gain = static_cast<float>(rope.positive("attention_factor", gain));
}

/// LongRoPE lists a divisor for each pair: one for short sequences, and one for long ones.
void applyLongRope(Rotary& rotary, const Stretch& stretch, const ConfigFile& rope) {
  rotary.longFrequencies = rotary.frequencies;
  for (const auto& [key, frequencies] :
       {std::pair("short_factor", &rotary.frequencies), {"long_factor", &rotary.longFrequencies}}) {
    const std::vector<double> divisors = rope.numbers(key);
    if (divisors.size() != frequencies->size() || std::ranges::min(divisors) <= 0) {
      rope.refuseKey(key, "must list " + std::to_string(frequencies->size()) + " positive numbers");
    }
    std::ranges::transform(
        *frequencies, divisors, frequencies->begin(),
        [](float own, double divisor) { return static_cast<float>(own / divisor); });
  }
  rotary.shortContext = static_cast<std::size_t>(std::min(stretch.original, 0x1p40));
  const double gain = stretch.factor <= 1
                          ? 1
                          : std::sqrt(1 + std::log(stretch.factor) / std::log(stretch.original));
  rotary.gain = static_cast<float>(rope.positive("attention_factor", gain));
}

void applyScaling(Rotary& rotary, const ConfigFile& config, const ConfigFile& rope, double base,
                  bool callsLongRopeYarn) {
  const char* key = rope.has("rope_type") ? "rope_type" : "type";
  const std::string kind = rope.text(key, "default");
  if (kind == "longrope" || (callsLongRopeYarn && (kind == "yarn" || kind == "su"))) {
    applyLongRope(rotary, {config, rope}, rope);
  } else if (kind == "yarn") {
    applyYarn(rotary, {config, rope}, rope, base);
  } else if (kind == "linear" || kind == "llama3") {
    for (float& frequency : rotary.frequencies) {
      frequency = kind == "linear" ? frequency / static_cast<float>(rope.positive("factor"))
                                   : llama3Frequency(frequency, rope);
    }
  } else if (kind == "dynamic") {
    rope.ignoreKeys({"factor"});  // It acts only past the model's context, which no window is.
  } else if (kind != "default") {
    rope.unsupported(key);
  }
  rope.ignoreKeys({"type", "original_max_position_embeddings"});
  for (const std::string& unread : rope.unreadKeys()) {
    rope.unsupported(unread.c_str());
  }
}

}  // namespace

std::optional<ConfigFile> ropeSectionOf(const ConfigFile& config) {
  config.ignoreKeys({"rope_parameters", "original_max_position_embeddings"});
  return config.section(config.has("rope_scaling") ? "rope_scaling" : "rope_parameters");
}

Rotary rotaryOf(const ConfigFile& config, const std::optional<ConfigFile>& rope,
                std::size_t headSize, const RotaryDefaults& defaults) {
  const char* shareKey = "partial_rotary_factor";
  double base = config.positive(defaults.baseKey, defaults.base);
  double share = config.positive(shareKey, defaults.share.value_or(1));
  if (rope) {
    base = rope->positive("rope_theta", base);
    share = rope->positive(shareKey, share);
  }
  if (share > 1 || (share != 1 && !defaults.share)) {
    (rope && rope->has(shareKey) ? *rope : config).unsupported(shareKey);
  }
  const auto turned =
      static_cast<std::size_t>(static_cast<double>(headSize) * std::min(share, 1.0));
  if (turned % 2 != 0 || turned == 0) {
    config.unsupported("head_dim", "rotary positions turn pairs of values");
  }
  Rotary rotary{std::vector<float>(turned / 2)};
  for (std::size_t pair = 0; pair < rotary.frequencies.size(); ++pair) {
    // The frequencies are computed in FP32, as they were when the models were trained.
    rotary.frequencies[pair] =
        1 / std::pow(static_cast<float>(base),
                     static_cast<float>(2 * pair) / static_cast<float>(turned));
  }
  if (rope && turned > 1) {
    applyScaling(rotary, config, *rope, base, defaults.callsLongRopeYarn);
  }
  return rotary;
}

}  // namespace taper
