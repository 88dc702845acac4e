#include "engine/compare/causes/quantizer_fit.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "kernels/formats/catalog.h"
#include "kernels/formats/codec.h"

namespace taper {
namespace {

/// Each code bounds the scale from both sides. Returns the roundest number within all the bounds.
std::optional<float> scaleWithinBounds(const Doubles& inputs, const Doubles& codes,
                                       const Format& format) {
  double low = 0;
  double high = kInfinity;
  for (std::size_t place = 0; place < inputs.size() && low <= high * 1.001; ++place) {
    const double input = std::fabs(inputs[place]);
    const double code = std::fabs(codes[place]);
    if (input == 0 || !isFinite(input) || !isFinite(code)) {
      continue;
    }
    if (code > 0) {
      low = std::max(low, (code - format.stepAt(std::ilogb(code * 0.999)) / 2) / input);
    }
    if (code < format.largest) {
      const double step = code > 0 ? format.stepAt(std::ilogb(code)) : format.smallest();
      high = std::min(high, (code + step / 2) / input);
    }
  }
  if (low == 0 || !isFinite(high) || low > high * (1 + 1e-6)) {
    return std::nullopt;
  }
  for (int digits = 1; digits < 8; ++digits) {
    const double round = *parseNumber<double>(fmt::format("{:.{}g}", (low + high) / 2, digits));
    if (round >= low && round <= high) {
      return narrowToFloat(round);
    }
  }
  return narrowToFloat((low + high) / 2);
}

/// Lists candidate scales, the likeliest first.
std::vector<FittedQuantizer> scalings(const Doubles& inputs, const Doubles& results,
                                      const Format& format,
                                      const std::optional<FittedQuantizer>& likely) {
  std::vector<FittedQuantizer> all;
  const auto add = [&](float scale, std::initializer_list<bool> unscales) {
    for (const bool own : unscales) {
      if (std::isnormal(scale)) {
        all.push_back({&format, scale, own});
      }
    }
  };
  if (likely) {
    add(likely->scale, {likely->unscales, !likely->unscales});
    add(1 / likely->scale, {likely->unscales, !likely->unscales});
  }
  add(1, {false});
  if (format.bits > 8) {
    return all;
  }
  const float amax = narrowToFloat(finiteAmax(inputs));
  for (const bool pow2 : {false, true}) {
    for (const float target :
         {format.target, format.gradientTarget, static_cast<float>(format.largest)}) {
      add(scaleFor(amax, target, pow2), {false, true});
    }
  }
  add(scaleWithinBounds(inputs, results, format).value_or(0), {false});
  // If the results were divided by the scale, the greatest is some code's value over that scale.
  const float greatest = narrowToFloat(finiteAmax(results));
  std::vector codes(decodeTable(format).begin(), decodeTable(format).end());
  std::erase_if(codes, [](float code) { return !isFinite(code) || code <= 0; });
  std::ranges::sort(codes, std::greater());
  for (const float code : codes) {
    add(code / greatest, {true});
  }
  return all;
}

/// Lists the rounding rules, starting with those that differ least from `usual`.
std::vector<RoundingRule> rulesLike(const RoundingRule& byDefault) {
  std::vector<RoundingRule> rules;
  for (const Rounding mode : {Rounding::Even, Rounding::Away, Rounding::Zero, Rounding::Hybrid}) {
    for (const Overflow overflow : {Overflow::Saturate, Overflow::Ieee}) {
      rules.push_back({mode, overflow, false});
      rules.push_back({mode, overflow, true});
    }
  }
  std::ranges::stable_sort(rules, {}, [&](const RoundingRule& rule) {
    return std::array{rule.mode != byDefault.mode, rule.overflow != byDefault.overflow,
                      rule.nanToZero != byDefault.nanToZero};
  });
  return rules;
}

/// Counts the results that the quantizer does not reproduce, stopping at `most`.
std::size_t missesOf(const FittedQuantizer& quantizer, const Doubles& inputs,
                     const Doubles& results, std::size_t most) {
  std::size_t misses = 0;
  for (std::size_t place = 0; place < inputs.size() && misses < most; ++place) {
    misses += quantizer.gives(inputs[place], results[place]) ? 0 : 1;
  }
  return misses;
}

}  // namespace

double FittedQuantizer::operator()(double input) const {
  const float narrow = narrowToFloat(input);
  const double rounded =
      roundValue(*format, rule, scale == 1 ? input : applyScale(narrow, scale), {narrow}).value;
  return unscales ? static_cast<float>(rounded) / scale : rounded;
}

bool FittedQuantizer::gives(double input, double result) const {
  const double own = (*this)(input);
  return isSameValue(own, result) ||
         (unscales && isFinite(own) && std::fabs(own - result) <= 4e-7 * std::fabs(own));
}

double finiteAmax(const Doubles& values) {
  double amax = 0;
  for (const double value : values) {
    amax = isFinite(value) ? std::max(amax, std::fabs(value)) : amax;
  }
  return amax;
}

bool hasFewValues(const Doubles& values) {
  std::set<double> seen;
  for (std::size_t place = 0; place < values.size() && seen.size() <= 256; ++place) {
    seen.insert(std::isnan(values[place]) ? 0 : values[place]);
  }
  return seen.size() <= 256;
}

std::optional<FittedQuantizer> fitQuantizer(const Doubles& inputs, const Doubles& results,
                                            const Format* format,
                                            const std::optional<FittedQuantizer>& likely) {
  std::vector<const Format*> formats;
  if (likely || format != nullptr) {
    formats.push_back(format != nullptr ? format : likely->format);
  }
  const bool areFew = hasFewValues(results);
  for (const char* name :
       {"hif8", "e4m3", "e5m2", "int8", "e4m3fnuz", "e5m2fnuz", "bf16", "fp16"}) {
    if (format == nullptr && (areFew || formatNamed(name).bits > 8)) {
      formats.push_back(&formatNamed(name));
    }
  }
  // A scale that is an ulp off moves a value across a boundary now and then.
  std::size_t fewest = 1 + inputs.size() / 100'000;
  std::optional<FittedQuantizer> best;
  for (const Format* own : formats) {
    const std::vector<RoundingRule> rules =
        rulesLike(likely ? likely->rule : RoundingRule{own->defaultRounding});
    for (FittedQuantizer quantizer : scalings(inputs, results, *own, likely)) {
      for (const RoundingRule& rule : rules) {
        quantizer.rule = rule;
        if (const std::size_t misses = missesOf(quantizer, inputs, results, fewest);
            misses < fewest) {
          fewest = misses;
          best = quantizer;
        }
      }
      if (fewest == 0) {
        return best;
      }
    }
  }
  return best;
}

}  // namespace taper
