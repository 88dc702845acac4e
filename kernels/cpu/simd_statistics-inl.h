// Ranges and error sums. Included by simd.cpp once per target.

inline ValueRange range(std::span<const float> values) {
  Floats least = all(kInfinity);
  Floats greatest = all(-kInfinity);
  const std::size_t end = whole(values.size());
  for (std::size_t i = 0; i < end; i += kWidth) {
    prefetchAhead(&values[i]);
    const Floats next = hn::LoadU(kF32, &values[i]);
    const Mask finite = isFinite(kF32, next);
    least = hn::Min(least, hn::IfThenElse(finite, next, all(kInfinity)));
    greatest = hn::Max(greatest, hn::IfThenElse(finite, next, all(-kInfinity)));
  }
  ValueRange result = referenceKernels().range(values.subspan(end));
  result.include(
      {hn::GetLane(hn::MinOfLanes(kF32, least)), hn::GetLane(hn::MaxOfLanes(kF32, greatest))});
  return result;
}

template <class Tag>
HWY_INLINE auto finiteMagnitudes(Tag tag, const float* values) {
  const auto next = hn::LoadU(tag, values);
  return hn::IfThenElseZero(isFinite(tag, next), hn::Abs(next));
}

/// Implements `raiseMaxima` for whole runs that are at least as wide as a vector of `tag`.
template <class Tag>
void raiseRunMaxima(Tag tag, std::span<const float> values, std::size_t width, float* maxima) {
  const std::size_t lanes = hn::Lanes(tag);
  for (std::size_t begin = 0; begin < values.size(); begin += width, ++maxima) {
    // The run's last vector may overlap the one before it, which a maximum does not mind.
    auto greatest = finiteMagnitudes(tag, &values[begin + width - lanes]);
    for (std::size_t i = 0; i + lanes < width; i += lanes) {
      greatest = hn::Max(greatest, finiteMagnitudes(tag, &values[begin + i]));
    }
    *maxima = std::max(*maxima, hn::GetLane(hn::MaxOfLanes(tag, greatest)));
  }
}

/// Returns the greatest magnitude in each of as many runs of `kRun` values as a vector has lanes.
/// NaN ranks above Inf. A part of `kVectors` vectors is folded into one, halving as it goes.
template <std::size_t kRun, std::size_t kVectors = kRun>
HWY_INLINE Floats runMaxima(const float* values) {
  if constexpr (kVectors == 1) {
    return hn::Abs(hn::LoadU(kF32, values));
  } else {
    const Floats low = runMaxima<kRun, kVectors / 2>(values);
    const Floats high = runMaxima<kRun, kVectors / 2>(values + kVectors / 2 * kWidth);
    constexpr bool kOneRun = kVectors * kWidth <= kRun;
    const Floats first = kOneRun ? low : hn::ConcatEven(kF32, high, low);
    const Floats second = kOneRun ? high : hn::ConcatOdd(kF32, high, low);
    return hn::BitCast(kF32, hn::Max(hn::BitCast(kI32, first), hn::BitCast(kI32, second)));
  }
}

/// Implements `raiseMaxima` for the runs of block formats, a vector of maxima at a time. It stops
/// at the first with NaN or Inf, and returns how many values it has done.
template <std::size_t kRun>
std::size_t raiseBlockMaxima(std::span<const float> values, float* maxima) {
  std::size_t done = 0;
  for (; done + kRun * kWidth <= values.size(); done += kRun * kWidth, maxima += kWidth) {
    const Floats found = runMaxima<kRun>(&values[done]);
    if (!hn::AllTrue(kF32, found < all(kInfinity))) {
      break;
    }
    hn::StoreU(hn::Max(hn::LoadU(kF32, maxima), found), kF32, maxima);
  }
  return done;
}

inline void raiseMaxima(std::span<const float> values, std::size_t width, float* maxima) {
  if (width == 4 || width == 16 || width == 32) {
    const std::size_t done = width == 4    ? raiseBlockMaxima<4>(values, maxima)
                             : width == 16 ? raiseBlockMaxima<16>(values, maxima)
                                           : raiseBlockMaxima<32>(values, maxima);
    values = values.subspan(done);
    maxima += done / width;
  }
  std::size_t end = 0;
  if (width == 1) {
    end = whole(values.size());
    for (std::size_t i = 0; i < end; i += kWidth) {
      const Floats raised =
          hn::Max(hn::LoadU(kF32, maxima + i), finiteMagnitudes(kF32, &values[i]));
      hn::StoreU(raised, kF32, maxima + i);
    }
  } else if (width >= kWidth) {
    end = whole(values.size(), width);
    raiseRunMaxima(kF32, values.first(end), width, maxima);
  } else if (width >= 4) {
    end = whole(values.size(), width);
    raiseRunMaxima(hn::CappedTag<float, 4>(), values.first(end), width, maxima);
  }
  referenceKernels().raiseMaxima(values.subspan(end), width, maxima + end / width);
}

inline ValueCounts amaxAndZeros(std::span<const float> values) {
  auto greatest = hn::Zero(kI32);
  auto others = hn::Zero(kI32);
  const std::size_t end = whole(values.size());
  for (std::size_t i = 0; i < end; i += kWidth) {
    prefetchAhead(&values[i]);
    const auto bits = hn::BitCast(kI32, hn::Abs(hn::LoadU(kF32, &values[i])));
    greatest = hn::Max(greatest, bits);
    others += hn::Min(bits, hn::Set(kI32, 1));
  }
  const ValueCounts rest = referenceKernels().amaxAndZeros(values.subspan(end));
  const auto bits = static_cast<std::uint32_t>(hn::GetLane(hn::MaxOfLanes(kI32, greatest)));
  const auto nonzero = static_cast<std::uint32_t>(hn::GetLane(hn::SumOfLanes(kI32, others)));
  return {floatFromBits(std::max(bits, bitsOf(rest.greatest))), end - nonzero + rest.zeros};
}

inline std::size_t countZeros(std::span<const std::uint8_t> codes, std::uint8_t bits) {
  const std::size_t end = whole(codes.size(), 4 * kWidth);
  std::size_t count = referenceKernels().countZeros(codes.subspan(end), bits);
  for (std::size_t i = 0; i < end; i += 4 * kWidth) {
    count += hn::CountTrue(kU8, (hn::LoadU(kU8, &codes[i]) & allBytes(bits)) == hn::Zero(kU8));
  }
  return count;
}

/// Holds the float64 sums of `ErrorLanes` in registers. It sums as if every value were finite,
/// which leaves NaN or Inf in the sums if one is not.
class ErrorVectors {
public:
  /// `add` takes this many values.
  static constexpr std::size_t kAtOnce = std::max(ErrorLanes::kLanes, kWidth);

  HWY_INLINE explicit ErrorVectors(const ErrorLanes& lanes) : maxSquare_(hn::Zero(kWide)) {
    for (std::size_t part = 0; part < kParts; ++part) {
      signal_[part] = hn::LoadU(kWide, &lanes.signal[part * kStep]);
      noise_[part] = hn::LoadU(kWide, &lanes.noise[part * kStep]);
    }
  }

  HWY_INLINE void add(const float* inputs, const float* outputs) {
    constexpr hn::Rebind<float, Wide> kNarrow;
    for (std::size_t i = 0; i < kAtOnce; i += kStep) {
      const std::size_t part = i / kStep % kParts;
      const Doubles input = hn::PromoteTo(kWide, hn::LoadU(kNarrow, inputs + i));
      const Doubles error = hn::PromoteTo(kWide, hn::LoadU(kNarrow, outputs + i)) - input;
      // A float32's square is exact in float64, so fusing this changes no bit.
      signal_[part] = hn::MulAdd(input, input, signal_[part]);
      noise_[part] += error * error;
      maxSquare_ = hn::Max(maxSquare_, error * error);
    }
  }

  /// Puts the sums back in `lanes`, unless a value was not finite. Returns whether it did.
  HWY_INLINE bool tryStore(ErrorLanes& lanes) const {
    for (std::size_t part = 0; part < kParts; ++part) {
      if (!hn::AllTrue(kWide, isFinite(kWide, noise_[part]))) {
        return false;
      }
    }
    for (std::size_t part = 0; part < kParts; ++part) {
      hn::StoreU(signal_[part], kWide, &lanes.signal[part * kStep]);
      hn::StoreU(noise_[part], kWide, &lanes.noise[part * kStep]);
    }
    // In binary floating point, the root of a rounded square is exactly the magnitude again.
    lanes.rest += {.maxError = std::sqrt(hn::GetLane(hn::MaxOfLanes(kWide, maxSquare_)))};
    return true;
  }

private:
  using Wide = hn::CappedTag<double, ErrorLanes::kLanes>;
  using Doubles = hn::Vec<Wide>;
  static constexpr Wide kWide{};
  static constexpr std::size_t kStep = hn::MaxLanes(kWide);
  static constexpr std::size_t kParts = ErrorLanes::kLanes / kStep;

  Doubles signal_[kParts];  // NOLINT(modernize-avoid-c-arrays): std::array drops the alignment.
  Doubles noise_[kParts];   // NOLINT(modernize-avoid-c-arrays)
  Doubles maxSquare_;
};

inline void addErrors(std::span<const float> inputs, const float* outputs, ErrorLanes& lanes,
                      float* errors) {
  ErrorVectors sums(lanes);
  Words underflows = hn::Zero(kU32);
  const std::size_t end = whole(inputs.size(), ErrorVectors::kAtOnce);
  for (std::size_t first = 0; first < end; first += ErrorVectors::kAtOnce) {
    // This is the slowest loop of a pass, so it has the time to fetch the next piece.
    prefetchAhead(&inputs[first]);
    sums.add(&inputs[first], outputs + first);
    for (std::size_t i = first; i < first + ErrorVectors::kAtOnce; i += kWidth) {
      const Floats input = hn::LoadU(kF32, &inputs[i]);
      const Floats output = hn::LoadU(kF32, outputs + i);
      underflows -= asWords(hn::VecFromMask(kF32, hn::AndNot(input == all(0), output == all(0))));
      hn::StoreU(output - input, kF32, errors + i);
    }
  }
  if (!sums.tryStore(lanes)) {
    referenceKernels().addErrors(inputs, outputs, lanes, errors);
    return;
  }
  lanes.rest += {.count = end, .underflow = hn::GetLane(hn::SumOfLanes(kU32, underflows))};
  referenceKernels().addErrors(inputs.subspan(end), outputs + end, lanes, errors + end);
}

inline std::uint8_t touch(std::span<const std::uint8_t> bytes) {
  constexpr std::size_t kBytes = hn::MaxLanes(kU8);
  auto parity = hn::Zero(kU8);
  const std::size_t end = whole(bytes.size(), 2 * kBytes);
  for (std::size_t i = 0; i < end; i += 2 * kBytes) {
    prefetchAhead(&bytes[i]);
    if constexpr (kBytes >= 64) {
      prefetchAhead(&bytes[i + kBytes]);
    }
    parity ^= hn::LoadU(kU8, &bytes[i]) ^ hn::LoadU(kU8, &bytes[i + kBytes]);
  }
  std::array<std::uint8_t, kBytes> lanes{};
  hn::StoreU(parity, kU8, lanes.data());
  return referenceKernels().touch(lanes) ^ referenceKernels().touch(bytes.subspan(end));
}
