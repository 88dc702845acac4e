#include "kernels/product/operands.h"

#include <algorithm>

namespace taper {

float ActivationRule::scaleOf(float amax) const {
  if (scope == Scope::Fixed) {
    return fixedScale;
  }
  return format->scaleKind == ScaleKind::Mx ? mxScale(mxWord(*format, amax, mxRule))
                                            : scaleFor(amax, target, pow2);
}

bool fitsBf16(const Format& format) {
  constexpr int kMantissaBits = 7;
  constexpr int kMinExponent = -133;
  return format.minExponent >= kMinExponent &&
         std::ranges::all_of(format.binades, [](const Binade& binade) {
           return binade.mantissaBits <= kMantissaBits;
         });
}

}  // namespace taper
