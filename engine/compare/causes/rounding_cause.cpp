// Tests whether one run rounds this tensor to a narrower type.

#include <algorithm>

#include <fmt/core.h>

#include "engine/compare/causes/quantizer_fit.h"
#include "engine/present/text.h"
#include "kernels/base/float_bits.h"
#include "kernels/formats/catalog.h"

namespace taper {
namespace {

bool holdsAll(const Format& format, const Doubles& values) {
  // FP32 nearly always holds every value, so the scan rarely ends early and needs a fast path.
  const bool isNative = format.name == "fp32";
  return std::ranges::all_of(values, [&](double value) {
    return isSameValue(isNative ? narrowToFloat(value) : roundedTo(format, value), value);
  });
}

/// Earlier noise moves a few values across a rounding boundary, so the residual is how far each
/// wide value lies from the interval that rounds to its narrow one.
Fit roundingFit(const Evidence& evidence, const Format& format, bool inReference, bool truncates) {
  return evidence.fit([&](std::size_t place) {
    const double narrow = (inReference ? evidence.reference : evidence.other)[place];
    const double wide = (inReference ? evidence.other : evidence.reference)[place];
    if (isSameValue(narrow, roundedTo(format, wide)) ||
        narrow == roundValue(format, {}, wide).value) {
      return evidence.other[place];
    }
    if (!isFinite(narrow) || !isFinite(wide)) {
      return evidence.reference[place];
    }
    const double step = narrow == 0 ? format.smallest() : format.stepAt(std::ilogb(narrow));
    const double centre = narrow + (truncates ? std::copysign(step / 2, wide) : 0);
    return evidence.other[place] + std::max(std::fabs(wide - centre) - step / 2, 0.0);
  });
}

/// Lists the formats that hold all of one side's values but not the other's, the narrowest first.
std::vector<const Format*> formatsOnlyOf(const Evidence& evidence, bool inReference) {
  // Every format holds round numbers, so a few such values prove nothing.
  constexpr std::size_t kFewestRounded = 4;
  const Doubles& narrow = inReference ? evidence.reference : evidence.other;
  const Doubles& wide = inReference ? evidence.other : evidence.reference;
  std::vector<const Format*> formats;
  const Format* stored =
      (inReference ? evidence.pair().reference : evidence.pair().other)->tensor.type.format;
  for (const char* name : {"e5m2", "e4m3", "hif8", "bf16", "fp16", "tf32", "fp32"}) {
    const Format& format = formatNamed(name);
    if ((narrow.size() >= kFewestRounded || &format == stored) && holdsAll(format, narrow) &&
        !holdsAll(format, wide)) {
      formats.insert(&format == stored ? formats.begin() : formats.end(), &format);
    }
  }
  return formats;
}

std::optional<Cause> roundingIn(const Evidence& evidence, bool inReference) {
  const Doubles& narrow = inReference ? evidence.reference : evidence.other;
  if (finiteAmax(narrow) == 0) {
    return std::nullopt;
  }
  const std::vector<const Format*> formats = formatsOnlyOf(evidence, inReference);
  for (const bool truncates : {false, true}) {
    for (const Format* format : formats) {
      if (const std::optional<Cause> cause = evidence.ifExplained(
              {format->name,
               fmt::format("{} is {} {} {}.", sideText(inReference), sideText(!inReference),
                           truncates ? "cut toward zero to" : "rounded to", format->label),
               narrowFix(*format), roundingFit(evidence, *format, inReference, truncates)})) {
        return cause;
      }
    }
  }
  if (evidence.size() < 64 || !hasFewValues(narrow)) {
    return std::nullopt;
  }
  const Doubles& wide = inReference ? evidence.other : evidence.reference;
  const std::optional<FittedQuantizer> quantizer = fitQuantizer(wide, narrow, nullptr);
  if (!quantizer || quantizer->scale == 1) {
    return std::nullopt;
  }
  const Fit fit = evidence.fit([&](std::size_t place) {
    return evidence.other[place] + ((*quantizer)(wide[place]) - narrow[place]);
  });
  return evidence.ifExplained(
      {quantizer->format->name,
       fmt::format("{} is {} quantized to {}, at a scale of {:.6g}{}.", sideText(inReference),
                   sideText(!inReference), quantizer->format->label, quantizer->scale,
                   quantizer->unscales ? "" : " that is left in"),
       narrowFix(*quantizer->format), fit});
}

}  // namespace

std::optional<Cause> roundingCause(const Evidence& evidence) {
  const std::optional<Cause> inOther = roundingIn(evidence, false);
  return inOther ? inOther : roundingIn(evidence, true);
}

// Rounding two operands and a result leaves a relative error of about 0.4 ε.
std::optional<Cause> narrowArithmeticCause(const Evidence& evidence) {
  const double error = evidence.pair().measures.sums.informativeError();
  for (const bool inReference : {false, true}) {
    for (const Format* format : formatsOnlyOf(evidence, inReference)) {
      const double epsilon = Precision::of(*format).epsilon;
      if (format->bits == 16 && error <= 0.75 * epsilon && error >= epsilon / 16) {
        return Cause{format->name,
                     fmt::format("{} computes in {}: it holds only such values, and its relative "
                                 "error of {} is of that size.",
                                 sideText(inReference), format->label, numberText(error)),
                     narrowFix(*format), roundingFit(evidence, *format, inReference, false)};
      }
    }
  }
  return std::nullopt;
}

}  // namespace taper
