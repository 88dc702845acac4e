// The fused kernel of an analysis, which measures errors and keeps no outputs. Included by simd.cpp
// once per target.

/// The fused kernel takes multiples of this many values, which are whole vectors of any width.
constexpr std::size_t kMeasuredUnit = 32;

/// Takes magnitudes through a format and back, and counts those that overflow or underflow. No
/// error's size depends on the value's sign, and leaving that out saves several steps.
template <Rounding kMode, ScaleKind kKind>
class MagnitudeTrip {
public:
  HWY_INLINE MagnitudeTrip(const Codec& codec, const PieceScales& scales)
      : rounder_(*codec.formula),
        largest_(all(static_cast<float>(codec.format->largest))),
        mostThatFits_(mostThatFits(codec)),
        overflows_(hn::Zero(kI32)),
        underflows_(hn::Zero(kI32)),
        scales_(scales) {
    if constexpr (kKind != ScaleKind::Float) {
      // The shift is this already, but as a constant it lets a block's vectors share their scales.
      scales_.shift = blockShiftOf(kKind);
    }
  }

  /// Returns the outputs of the vector of magnitudes from `index` on.
  HWY_INLINE Floats outputsOf(Floats inputs, std::size_t index) {
    const VectorScale<kKind, false> own(scales_, index);
    const Floats scaled = own.scale(inputs);
    const Floats outputs = own.unscale(rounder_.round(hn::Min(scaled, largest_)));
    overflows_ -= hn::VecFromMask(kI32, ordered(scaled) > mostThatFits_);
    underflows_ -=
        hn::VecFromMask(kI32, hn::Min(ordered(inputs), hn::Set(kI32, 1)) > ordered(outputs));
    return outputs;
  }

  HWY_INLINE ErrorSums counts() const {
    return {.underflow = static_cast<std::uint64_t>(hn::GetLane(hn::SumOfLanes(kI32, underflows_))),
            .overflow = static_cast<std::uint64_t>(hn::GetLane(hn::SumOfLanes(kI32, overflows_)))};
  }

private:
  /// Magnitudes have the same order as their bits.
  static HWY_INLINE Integers ordered(Floats magnitudes) { return hn::BitCast(kI32, magnitudes); }

  /// Returns the tie above the largest value, or the float32 before it if the tie rounds up.
  HWY_INLINE Integers mostThatFits(const Codec& codec) const {
    const Floats tie =
        largest_ + all(0.5F * codec.steps[bitsOf(hn::GetLane(largest_)) >> kFloatMantissaBits]);
    return ordered(tie) + ordered(hn::VecFromMask(kF32, rounder_.round(tie) > largest_));
  }

  AdditionRounder<kMode> rounder_;
  Floats largest_;
  Integers mostThatFits_;
  Integers overflows_;
  Integers underflows_;
  PieceScales scales_;
};

/// Implements `tryMeasure` in two stages that share a loop. The first rounds, and the second sums
/// and counts, mostly on other units of the core. It lags, so that it never waits for the first.
template <Rounding kMode, ScaleKind kKind, bool kCounts>
bool measureInStages(const Codec& codec, const PieceScales& scales, std::span<const float> values,
                     ErrorLanes& lanes, MagnitudeCounter* errorSizes) {
  // A step of several vectors lets them share a block's scales.
  constexpr std::size_t kStep = kKind == ScaleKind::Float ? ErrorVectors::kAtOnce : kMeasuredUnit;
  constexpr std::size_t kCacheLine = 16;
  constexpr std::size_t kLag = (kCounts ? 32 : 64) / kStep;
  alignas(64) std::array<float, Kernels::kMostMeasured> inputs;
  alignas(64) std::array<float, Kernels::kMostMeasured> outputs;
  alignas(64) std::array<std::uint32_t, Kernels::kMostMeasured> bins;
  MagnitudeTrip<kMode, kKind> trip(codec, scales);
  ErrorVectors sums(lanes);

  const auto roundAt = [&](std::size_t step) HWY_ATTR __attribute__((always_inline)) {
    for (std::size_t offset = 0; offset < kStep; offset += kCacheLine) {
      prefetchAhead(&values[step * kStep + offset]);
    }
    HWY_UNROLL(8)
    for (std::size_t offset = 0; offset < kStep; offset += kWidth) {
      const std::size_t i = step * kStep | offset;
      const Floats input = hn::Abs(hn::LoadU(kF32, &values[i]));
      const Floats output = trip.outputsOf(input, i);
      hn::Store(input, kF32, &inputs[i]);
      hn::Store(output, kF32, &outputs[i]);
      if constexpr (kCounts) {
        const Words error = asWords(hn::Abs(output - input));
        hn::Store(hn::ShiftRight<MagnitudeHistogram::kShift>(error), kU32, &bins[i]);
      }
    }
  };
  const auto sumAt = [&](std::size_t step) HWY_ATTR __attribute__((always_inline)) {
    HWY_UNROLL(4)
    for (std::size_t offset = 0; offset < kStep; offset += ErrorVectors::kAtOnce) {
      const std::size_t i = step * kStep + offset;
      sums.add(&inputs[i], &outputs[i]);
      if constexpr (kCounts) {
        errorSizes->addBins<ErrorVectors::kAtOnce>(&bins[i]);
      }
    }
  };

  // On a Zen 3, divisions hold up the sums in a shared loop, unless counting fills the gaps.
  constexpr bool kDivides = kKind == ScaleKind::Float || kKind == ScaleKind::Nv;
  const std::size_t count = values.size();
  const std::size_t steps = count / kStep;
  const std::size_t lag = kDivides && !kCounts ? steps : std::min(steps, kLag);
  for (std::size_t step = 0; step < lag; ++step) {
    roundAt(step);
  }
  for (std::size_t step = lag; step < steps; ++step) {
    roundAt(step);
    sumAt(step - lag);
  }
  for (std::size_t step = steps - lag; step < steps; ++step) {
    sumAt(step);
  }

  ErrorSums counts = trip.counts();
  counts.count = count;
  // An integer's overflow depends on its sign.
  const bool clipsRight = counts.overflow == 0 || (saturates(codec) && !codec.format->integer);
  if (clipsRight && sums.tryStore(lanes)) {
    lanes.rest += counts;
    return true;
  }
  if constexpr (kCounts) {
    errorSizes->removeBins({bins.data(), count});
  }
  return false;
}

inline bool tryMeasure(const Codec& codec, const PieceScales& scales, std::span<const float> values,
                       ErrorLanes& lanes, MagnitudeCounter* errorSizes) {
  const bool even = codec.rule.mode == Rounding::Even;
  if (!(even || codec.rule.mode == Rounding::Away) || !codec.formula ||
      codec.format->largest >= kMostRoundedByAddition || values.size() > Kernels::kMostMeasured ||
      values.size() % kMeasuredUnit != 0 ||
      (scales.kind != ScaleKind::Float && scales.shift != blockShiftOf(scales.kind))) {
    return false;
  }
  return withKind(scales.kind, [&](auto kind) HWY_ATTR {
    const auto plain = even ? measureInStages<Rounding::Even, kind(), false>
                            : measureInStages<Rounding::Away, kind(), false>;
    const auto counting = even ? measureInStages<Rounding::Even, kind(), true>
                               : measureInStages<Rounding::Away, kind(), true>;
    return (errorSizes != nullptr ? counting : plain)(codec, scales, values, lanes, errorSizes);
  });
}
