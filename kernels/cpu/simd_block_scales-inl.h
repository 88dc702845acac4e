// The scales of block formats, lane for lane as in scaling/scale_rules.h. Included by simd.cpp once
// per target. Each kind's function takes as many blocks at a time as a vector has lanes, and
// returns their greatest finite magnitudes.

template <std::size_t kRun>
HWY_INLINE Floats finiteRunMaxima(const float* values) {
  const Floats maxima = runMaxima<kRun>(values);
  if (HWY_LIKELY(hn::AllTrue(kF32, maxima < all(kInfinity)))) {
    return maxima;
  }
  std::array<float, kWidth> finite{};
  raiseMaxima({values, kRun * kWidth}, kRun, finite.data());
  return hn::LoadU(kF32, finite.data());
}

/// Returns 2^(code - 127), which is what an E8M0 code stands for.
HWY_INLINE Floats e8m0Values(Integers codes) {
  return hn::BitCast(
      kF32, hn::Max(hn::ShiftLeft<kFloatMantissaBits>(codes), hn::BitCast(kI32, all(0x1p-127F))));
}

HWY_INLINE Floats mxScales(const BlockRule& rule, const float* values, float* factors,
                           float* reciprocals) {
  const std::uint32_t largest = bitsOf(static_cast<float>(rule.format->largest));
  // Under `Ceil`, a mantissa above that of `largest` carries into the exponent.
  const std::uint32_t carry = rule.mxRule == MxRule::Ceil ? ~largest & kFloatMantissaMask : 0;
  const Integers bias = hn::Set(kI32, kFloatBias);

  const Floats amax = finiteRunMaxima<groupSizeOf(ScaleKind::Mx)>(values);
  const Words exponent = hn::ShiftRight<kFloatMantissaBits>(asWords(amax) + allBits(carry)) -
                         allBits(largest >> kFloatMantissaBits);
  const Integers code = hn::IfThenElse(hn::RebindMask(kI32, amax == all(0)), bias,
                                       hn::Max(hn::BitCast(kI32, exponent) + bias, hn::Zero(kI32)));
  hn::StoreU(e8m0Values(bias + bias - code), kF32, factors);
  hn::StoreU(e8m0Values(code), kF32, reciprocals);
  return amax;
}

HWY_INLINE Floats nvScales(const BlockRule& rule, const float* values, float* divisors) {
  static constexpr StepFormula kE4m3{.smallest = 0x1p-9F, .mantissaBits = 3};
  const Floats amax = finiteRunMaxima<groupSizeOf(ScaleKind::Nv)>(values);
  const Floats wanted = amax * all(rule.global) / all(6);
  const Floats rounded = AdditionRounder<Rounding::Even>(kE4m3).round(hn::Min(wanted, all(448)));
  hn::StoreU(hn::IfThenElse(rounded == all(0), all(1), rounded), kF32, divisors);
  return amax;
}

/// Rounds finite values to `kCount` mantissa bits, to nearest with ties to even.
template <int kCount>
HWY_INLINE Floats withMantissaBits(Floats values) {
  constexpr int kDropped = kFloatMantissaBits - kCount;
  const Words bits = asWords(values);
  const Words odd = hn::ShiftRight<kDropped>(bits) & allBits(1);
  const Words raised = bits + allBits((1U << (kDropped - 1)) - 1) + odd;
  return hn::BitCast(kF32, raised & allBits(~0U << kDropped));
}

HWY_INLINE Floats hif4Scales(const float* values, float* factors, float* seconds) {
  static_assert(kHif4Groups % kWidth == 0);
  alignas(64) std::array<float, kWidth * kHif4Groups> maxima;
  for (std::size_t i = 0; i < maxima.size(); i += kWidth) {
    hn::Store(finiteRunMaxima<kHif4Group>(values + i * kHif4Group), kF32, &maxima[i]);
  }
  const Floats amax = runMaxima<kHif4Groups>(maxima.data());
  const Floats seventh = withMantissaBits<7>(amax * all(roundToBf16(1.0F / 7.0F)));
  const Floats wanted = hn::IfThenElse(amax == all(0), all(1), seventh);
  const Floats base = withMantissaBits<2>(
      hn::Clamp(wanted, all(floatFromBits(kE6m2Smallest)), all(floatFromBits(kE6m2Largest))));
  std::array<float, kWidth> bases{};
  std::array<float, kWidth> reciprocals{};
  hn::StoreU(base, kF32, bases.data());
  hn::StoreU(withMantissaBits<7>(all(1) / base), kF32, reciprocals.data());

  for (std::size_t i = 0; i < maxima.size(); i += kWidth) {
    const Floats reciprocal = all(reciprocals[i / kHif4Groups]);
    const Floats size = hn::Load(kF32, &maxima[i]) * reciprocal;
    const Mask ofEight = hn::Max(size, hn::Reverse2(kF32, size)) >= all(4);
    const Mask ofFour = size >= hn::IfThenElse(ofEight, all(4), all(2));
    // A true lane is -1, so adding this to a float32's bits halves it once for each doubling bit.
    const Words halvings = hn::ShiftLeft<kFloatMantissaBits>(
        asWords(hn::VecFromMask(kF32, ofEight)) + asWords(hn::VecFromMask(kF32, ofFour)));
    const Words second = asWords(all(bases[i / kHif4Groups])) - halvings;
    hn::StoreU(hn::BitCast(kF32, asWords(reciprocal) + halvings), kF32, factors + i);
    hn::StoreU(hn::BitCast(kF32, second), kF32, seconds + i);
  }
  return amax;
}

inline float blockScales(const BlockRule& blockRule, std::span<const float> values, float* factors,
                         float* seconds) {
  const BlockRule rule = blockRule;  // A local copy cannot alias the scales being stored.
  const ScaleKind kind = rule.format->scaleKind;
  const std::size_t atOnce = kWidth * rule.format->blockSize;
  const std::size_t entries = kind == ScaleKind::Hif4 ? kWidth * kHif4Groups : kWidth;
  Floats greatest = all(0);
  for (; values.size() >= atOnce; values = values.subspan(atOnce)) {
    const Floats amax = kind == ScaleKind::Mx   ? mxScales(rule, values.data(), factors, seconds)
                        : kind == ScaleKind::Nv ? nvScales(rule, values.data(), seconds)
                                                : hif4Scales(values.data(), factors, seconds);
    greatest = hn::Max(greatest, amax);
    factors += entries;
    seconds += entries;
  }
  return std::max(hn::GetLane(hn::MaxOfLanes(kF32, greatest)),
                  referenceKernels().blockScales(rule, values, factors, seconds));
}
