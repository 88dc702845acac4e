#include "kernels/product/operands.h"

#include <algorithm>

namespace taper {

AmaxRule ActivationRule::amaxRule() const {
  using enum AmaxRule::Kind;
  if (scope == Scope::Fixed) {
    return {Fixed, fixedScale};
  }
  if (format->scaleKind == ScaleKind::Mx) {
    return {Mx, static_cast<float>(format->largest), mxRule};
  }
  return {pow2 ? PowerOfTwo : Target, target};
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
