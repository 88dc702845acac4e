// Scaling and rounding, lane for lane as in formats/rounding.cpp. Included by simd.cpp once per
// target. Steps are powers of two, so dividing and multiplying by them is exact.

inline void multiply(std::span<const float> values, const float* factors, float* out) {
  const std::size_t end = whole(values.size());
  for (std::size_t i = 0; i < end; i += kWidth) {
    hn::StoreU(hn::LoadU(kF32, &values[i]) * hn::LoadU(kF32, factors + i), kF32, out + i);
  }
  referenceKernels().multiply(values.subspan(end), factors + end, out + end);
}

inline void divide(std::span<const float> values, const float* divisors, float* out) {
  const std::size_t end = whole(values.size());
  for (std::size_t i = 0; i < end; i += kWidth) {
    const Floats next = hn::LoadU(kF32, &values[i]);
    hn::StoreU(keepFinite(next, next / hn::LoadU(kF32, divisors + i)), kF32, out + i);
  }
  referenceKernels().divide(values.subspan(end), divisors + end, out + end);
}

HWY_INLINE Floats toFloats(Words small) {
  return hn::ConvertTo(kF32, hn::BitCast(kI32, small));
}

HWY_INLINE Words mix(Words bits) {
  bits = (bits ^ hn::ShiftRight<16>(bits)) * allBits(kMixFirst);
  bits = (bits ^ hn::ShiftRight<15>(bits)) * allBits(kMixSecond);
  return bits ^ hn::ShiftRight<16>(bits);
}

HWY_INLINE Floats stochasticThresholds(std::uint32_t seed, std::size_t firstIndex) {
  const Words indices = hn::Iota(kU32, 0) + allBits(static_cast<std::uint32_t>(firstIndex));
  const Words bits = mix(mix(indices) + allBits(mixBits(seed)));
  return (toFloats(hn::ShiftRight<9>(bits)) + all(0.5F)) * all(0x1p-23F);
}

HWY_INLINE Floats hybridThresholds(const Codec& codec, SourceType type, Floats unscaled,
                                   Floats magnitudes) {
  Floats thresholds = toFloats(asWords(magnitudes) & allBits(0x3FFF)) * all(0x1p-14F);
  if (type != SourceType::Float32) {
    const Floats source = hn::Abs(unscaled);
    const Floats aligned = source + hn::IfThenElseZero(source < all(0x1p-14F), all(0x1p-14F));
    const Words lowest = type == SourceType::Bfloat16 ? hn::ShiftRight<16>(asWords(source))
                                                      : hn::ShiftRight<13>(asWords(aligned));
    const Words changed = (asWords(magnitudes) ^ asWords(source)) & allBits(kFloatMantissaMask);
    thresholds = hn::IfThenElse(hn::RebindMask(kF32, changed == hn::Zero(kU32)),
                                toFloats(lowest & allBits(1)) * all(0.5F) + all(0.25F), thresholds);
  }
  const Mask beyond = magnitudes > all(static_cast<float>(codec.format->largest));
  thresholds = hn::IfThenElse(beyond, hn::Min(thresholds, all(0.5F)), thresholds);
  const Mask nearOne = hn::And(magnitudes >= all(0x1p-3F), magnitudes < all(0x1p4F));
  const Mask tiny = magnitudes + magnitudes < all(static_cast<float>(codec.format->smallest()));
  return hn::IfThenElse(hn::Or(nearOne, tiny), all(0.5F), thresholds);
}

/// Rounds `magnitudes / step`, which is `steps`, to a whole number.
template <Rounding kMode>
HWY_INLINE Floats roundSteps(const Codec& codec, const RoundInput& input, std::size_t offset,
                             Floats magnitudes, Floats steps) {
  if constexpr (kMode == Rounding::Even) {
    return hn::Round(steps);
  }
  const Floats below = hn::Floor(steps);
  if constexpr (kMode == Rounding::Zero) {
    return below;
  }
  Floats thresholds = all(0.5F);
  if constexpr (kMode == Rounding::Stochastic) {
    thresholds = stochasticThresholds(codec.rule.seed, input.firstIndex + offset);
  } else if constexpr (kMode == Rounding::Hybrid || kMode == Rounding::HybridAmct) {
    const Floats unscaled = hn::LoadU(kF32, &input.unscaled[offset]);
    thresholds = hybridThresholds(codec, input.type, unscaled, magnitudes);
  }
  Mask up = steps - below >= thresholds;
  if constexpr (kMode == Rounding::Hybrid) {
    up = hn::And(up, steps > below);
  }
  return below + hn::IfThenElseZero(up, all(1));
}

HWY_INLINE Floats bySign(Mask negative, const std::array<float, 2>& choices) {
  return hn::IfThenElse(negative, all(choices[1]), all(choices[0]));
}

template <Rounding kMode>
std::size_t roundVectors(const Codec& codec, const RoundInput& input, float* rounded) {
  const Format& format = *codec.format;
  const std::array limits{static_cast<float>(format.limit(false)),
                          static_cast<float>(format.limit(true))};
  const Floats largest = all(limits[0]);
  // Adding +0 turns -0 into +0, and adding -0 changes nothing.
  const Floats zero = all(format.negativeZero ? -0.0F : 0.0F);

  std::size_t overflows = 0;
  for (std::size_t i = 0; i < whole(input.unscaled.size()); i += kWidth) {
    const Floats scaled = hn::LoadU(kF32, input.scaled + i);
    const Mask finite = isFinite(kF32, scaled);
    const Floats magnitudes = hn::IfThenElse(finite, hn::Abs(scaled), all(kFloatMax));
    const Floats step = atExponent(codec.steps, magnitudes);
    const Floats sizes = roundSteps<kMode>(codec, input, i, magnitudes, magnitudes / step) * step;
    Floats values = hn::CopySignToAbs(sizes, scaled) + zero;

    if (HWY_UNLIKELY(!hn::AllTrue(kF32, hn::And(finite, sizes <= largest)))) {
      const Floats unscaled = hn::LoadU(kF32, &input.unscaled[i]);
      const Mask negative = isNegative(scaled);
      const Mask wasFinite = isFinite(kF32, unscaled);
      const Mask overflowed = hn::And(wasFinite, sizes > bySign(negative, limits));
      const Floats special =
          hn::IfThenElse(hn::IsNaN(unscaled), all(codec.ofNan), bySign(negative, codec.ofInfinity));
      values = hn::IfThenElse(overflowed, bySign(negative, codec.ofOverflow), values);
      values = hn::IfThenElse(wasFinite, values, special);
      overflows += hn::CountTrue(kF32, overflowed);
    }
    hn::StoreU(values, kF32, rounded + i);
  }
  return overflows;
}

inline std::size_t round(const Codec& codec, const RoundInput& input, float* rounded) {
  static constexpr std::array kByMode{
      roundVectors<Rounding::Even>,   roundVectors<Rounding::Away>,
      roundVectors<Rounding::Zero>,   roundVectors<Rounding::Stochastic>,
      roundVectors<Rounding::Hybrid>, roundVectors<Rounding::HybridAmct>};
  const std::size_t end = whole(input.unscaled.size());
  return kByMode[static_cast<std::size_t>(codec.rule.mode)](codec, input, rounded) +
         referenceKernels().round(codec, input.from(end), rounded + end);
}
