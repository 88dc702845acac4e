// Rounding, lane for lane as in formats/rounding.cpp. Included by simd.cpp once per target. Steps
// are powers of two, so dividing and multiplying by them is exact.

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
  const bool integer = format.integer;

  std::size_t overflows = 0;
  for (std::size_t i = 0; i < input.unscaled.size(); i += kWidth) {
    const Floats scaled = hn::LoadU(kF32, input.scaled + i);
    const Mask finite = isFinite(kF32, scaled);
    const Floats magnitudes = hn::IfThenElse(finite, hn::Abs(scaled), all(kFloatMax));
    Floats sizes;
    if (integer) {
      sizes = roundSteps<kMode>(codec, input, i, magnitudes, magnitudes);
    } else {
      const Floats step = atExponent(codec.steps, magnitudes);
      sizes = roundSteps<kMode>(codec, input, i, magnitudes, magnitudes / step) * step;
    }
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

/// No value up to this magnitude is too large for an `AdditionRounder`.
constexpr float kMostRoundedByAddition = 0x1p100F;

/// Rounds under a monotonic rule by adding and subtracting 1.5 · 2^23 steps, which leaves the sum
/// no room for a fraction of a step. It needs a `StepFormula`, but neither a gather nor a division.
template <Rounding kMode>
class AdditionRounder {
public:
  HWY_INLINE explicit AdditionRounder(const StepFormula& formula)
      : lostBits_(hn::LoadDup128(kU8, formula.lostBits.data())),
        abovePower_(hn::Set(kI32, static_cast<int>(bitsOf(kSteps) - bitsOf(1.0F)) -
                                      (formula.mantissaBits << kFloatMantissaBits))),
        leastAddend_(hn::BitCast(kI32, all(kSteps * formula.smallest))),
        tapers_(formula.tapers) {}

  /// Rounds as if the format had no largest value. A zero comes out positive.
  HWY_INLINE Floats round(Floats values) const {
    const Floats addend = addendFor(values);
    // The lowest bit takes a tie away from zero, and no other value across a boundary.
    const Floats nudged =
        kMode == Rounding::Away ? hn::BitCast(kF32, asWords(values) | allBits(1)) : values;
    const Floats nearest = (nudged + addend) - addend;
    if constexpr (kMode == Rounding::Zero) {
      const Floats step = hn::CopySignToAbs(powerBelow(addend) * all(0x1p-23F), values);
      return nearest - hn::IfThenElseZero(hn::Abs(nearest) > hn::Abs(values), step);
    }
    return nearest;
  }

private:
  static constexpr float kSteps = 0x1.8p23F;

  static HWY_INLINE Floats powerBelow(Floats values) { return hn::And(values, all(kInfinity)); }

  /// This works on the float32s' bits, since more of a core's units take integers.
  HWY_INLINE Floats addendFor(Floats values) const {
    const Integers power = hn::BitCast(kI32, powerBelow(values));
    Integers addend = power + abovePower_;
    if (tapers_) {
      // The top byte holds all but the exponent's last bit. The others look up entry 0, which is 0.
      static_assert(StepFormula::kBinadesPerEntry == 2);
      const Integers distance = hn::Abs(power - hn::BitCast(kI32, all(1)));
      const Bytes entry = hn::BitCast(kU8, distance) & allBytes(15);
      addend += hn::ShiftRight<1>(hn::BitCast(kI32, hn::TableLookupBytes(lostBits_, entry)));
    }
    return hn::BitCast(kF32, hn::Max(addend, leastAddend_));
  }

  Bytes lostBits_;
  Integers abovePower_;
  Integers leastAddend_;
  bool tapers_;
};

/// Whether a value that overflows becomes the greatest one of its sign.
inline bool saturates(const Codec& codec) {
  return taper::isFinite(codec.ofOverflow[0]);
}

/// Rounds by addition, and leaves to `roundVectors` the rare vectors for which that does not do.
template <Rounding kMode>
std::size_t roundMonotonic(const Codec& codec, const RoundInput& input, float* rounded) {
  if (!codec.formula) {
    return roundVectors<kMode>(codec, input, rounded);
  }
  const Format& format = *codec.format;
  const AdditionRounder<kMode> rounder(*codec.formula);
  const Floats signOfZero = all(format.negativeZero ? -0.0F : 0.0F);
  const Floats lowest = all(-static_cast<float>(format.limit(true)));
  const Floats highest = all(static_cast<float>(format.limit(false)));
  const Floats usual =
      hn::Min(saturates(codec) ? all(kInfinity) : highest, all(kMostRoundedByAddition));
  const float* scaled = input.scaled;
  const std::size_t count = input.unscaled.size();

  std::size_t overflows = 0;
  Words clips = hn::Zero(kU32);
  for (std::size_t i = 0; i < count; i += kWidth) {
    const Floats next = hn::LoadU(kF32, scaled + i);
    if (HWY_UNLIKELY(!hn::AllTrue(kF32, hn::Abs(next) <= usual))) {
      overflows += roundVectors<kMode>(codec, input.part(i, kWidth), rounded + i);
      continue;
    }
    const Floats unclipped = rounder.round(next);
    const Floats clipped = hn::Clamp(unclipped, lowest, highest);
    clips -= asWords(hn::VecFromMask(kF32, clipped != unclipped));
    hn::StoreU(hn::Or(clipped, hn::And(next, signOfZero)), kF32, rounded + i);
  }
  return overflows + hn::GetLane(hn::SumOfLanes(kU32, clips));
}

inline std::size_t round(const Codec& codec, const RoundInput& input, float* rounded) {
  static constexpr std::array kByMode{
      roundMonotonic<Rounding::Even>, roundMonotonic<Rounding::Away>,
      roundMonotonic<Rounding::Zero>, roundVectors<Rounding::Stochastic>,
      roundVectors<Rounding::Hybrid>, roundVectors<Rounding::HybridAmct>};
  const std::size_t count = input.unscaled.size();
  const std::size_t end = whole(count);
  return kByMode[static_cast<std::size_t>(codec.rule.mode)](codec, input.part(0, end), rounded) +
         referenceKernels().round(codec, input.part(end, count - end), rounded + end);
}
