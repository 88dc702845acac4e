// Scaling into a format's range and back, lane for lane as in scaling/element_scale.h. Included by
// simd.cpp once per target.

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

/// Returns the entries, in an array of `PieceScales`, of the vector of values from `index` on.
HWY_INLINE Floats spreadAt(const float* entries, int shift, std::size_t index) {
  static_assert(kWidth <= PieceScales::kPadding);
  const float* first = entries + (index >> shift);
  if (kWidth >> shift <= 1) {
    return all(*first);
  }
  if (shift == 0) {
    return hn::LoadU(kF32, first);
  }
  const auto lanes = hn::IndicesFromVec(kF32, hn::ShiftRightSame(hn::Iota(kU32, 0), shift));
  return hn::TableLookupLanes(hn::LoadU(kF32, first), lanes);
}

/// Holds an `ElementScale` in each lane. Without `kKeepsFinite`, a result may overflow to Inf.
template <ScaleKind kKind, bool kKeepsFinite>
class VectorScale {
public:
  HWY_INLINE VectorScale(const PieceScales& scales, std::size_t index)
      : factor_(kKind == ScaleKind::Nv ? all(*scales.factors)
                                       : spreadAt(scales.factors, scales.shift, index)),
        second_(kKind == ScaleKind::Float ? all(1)
                                          : spreadAt(scales.seconds, scales.shift, index)) {}

  HWY_INLINE Floats scale(Floats values) const {
    const Floats product = values * factor_;
    return kKind == ScaleKind::Nv ? kept(product, product / second_) : product;
  }

  HWY_INLINE Floats unscale(Floats rounded) const {
    if constexpr (kKind == ScaleKind::Mx) {
      // To multiply by the reciprocal of a power of two is to divide by it, to the bit.
      return kept(rounded, rounded * second_);
    }
    const Floats product = kKind == ScaleKind::Float ? rounded : rounded * second_;
    return kKind == ScaleKind::Hif4 ? product : kept(product, product / factor_);
  }

private:
  static HWY_INLINE Floats kept(Floats values, Floats results) {
    return kKeepsFinite ? keepFinite(values, results) : results;
  }

  Floats factor_;
  Floats second_;
};

/// Calls `visit` with the kind as a constant.
template <class Visit>
HWY_INLINE auto withKind(ScaleKind kind, const Visit& visit) {
  switch (kind) {
    case ScaleKind::Mx:
      return visit(std::integral_constant<ScaleKind, ScaleKind::Mx>());
    case ScaleKind::Nv:
      return visit(std::integral_constant<ScaleKind, ScaleKind::Nv>());
    case ScaleKind::Hif4:
      return visit(std::integral_constant<ScaleKind, ScaleKind::Hif4>());
    case ScaleKind::Float:
      break;
  }
  return visit(std::integral_constant<ScaleKind, ScaleKind::Float>());
}

inline void scale(const PieceScales& scales, std::span<const float> values, float* scaled) {
  const std::size_t end = whole(values.size());
  withKind(scales.kind, [=](auto kind) HWY_ATTR {
    for (std::size_t i = 0; i < end; i += kWidth) {
      const VectorScale<kind(), true> own(scales, i);
      hn::StoreU(own.scale(hn::LoadU(kF32, &values[i])), kF32, scaled + i);
    }
  });
  for (std::size_t i = end; i < values.size(); ++i) {
    scaled[i] = scales.at(i).scale(values[i]);
  }
}

inline void unscale(const PieceScales& scales, std::span<const float> rounded, float* values) {
  const std::size_t end = whole(rounded.size());
  withKind(scales.kind, [=](auto kind) HWY_ATTR {
    for (std::size_t i = 0; i < end; i += kWidth) {
      const VectorScale<kind(), true> own(scales, i);
      hn::StoreU(own.unscale(hn::LoadU(kF32, &rounded[i])), kF32, values + i);
    }
  });
  for (std::size_t i = end; i < rounded.size(); ++i) {
    values[i] = scales.at(i).unscale(rounded[i]);
  }
}
