// What panel-inl.h needs, in AVX-512 intrinsics and BF16. The including file defines the two
// instructions that Highway lacks, so that a test can put twins in their place:
//
//   dotPairs(sums, first, second), which is vdpbf16ps;
//   lookUp128(lower, indices, upper), which is vpermi2b.

using Operand = std::uint16_t;

/// As a template argument, __m512 itself would lose its alignment.
struct Floats {
  __m512 raw;
};

constexpr std::size_t kLanes = 16;
constexpr std::size_t kTileTokens = 12;
constexpr std::size_t kRegisterTokens = 12;

class Decoder {
public:
  HWY_INLINE explicit Decoder(const ByteCode& code)
      : lowerHighs_(_mm512_loadu_si512(&code.allHighs[0])),
        upperHighs_(_mm512_loadu_si512(&code.allHighs[64])),
        lowerLows_(_mm512_loadu_si512(&code.allLows[0])),
        upperLows_(_mm512_loadu_si512(&code.allLows[64])) {}

  HWY_INLINE std::array<Floats, 2> operator()(const std::uint8_t* source) const {
    constexpr int kFirstOrBothOthers = 0xF8;
    const __m512i bytes = _mm512_load_si512(source);
    const __m512i low = lookUp128(lowerLows_, bytes, upperLows_);
    const __m512i high =
        _mm512_ternarylogic_epi32(lookUp128(lowerHighs_, bytes, upperHighs_), bytes,
                                  _mm512_set1_epi8(-128), kFirstOrBothOthers);
    return {{{_mm512_castsi512_ps(_mm512_unpacklo_epi8(low, high))},
             {_mm512_castsi512_ps(_mm512_unpackhi_epi8(low, high))}}};
  }

private:
  __m512i lowerHighs_;
  __m512i upperHighs_;
  __m512i lowerLows_;
  __m512i upperLows_;
};

using UnlistedDecoder = Decoder;

HWY_INLINE Floats zeros() {
  return {_mm512_setzero_ps()};
}

HWY_INLINE Floats load(const float* source) {
  return {_mm512_load_ps(source)};
}

HWY_INLINE void store(Floats values, float* target) {
  _mm512_store_ps(target, values.raw);
}

HWY_INLINE Floats broadcast(float value) {
  return {_mm512_set1_ps(value)};
}

HWY_INLINE Floats multiply(Floats first, Floats second) {
  return {_mm512_mul_ps(first.raw, second.raw)};
}

HWY_INLINE Floats multiplyAdd(Floats first, Floats second, Floats sums) {
  return {_mm512_fmadd_ps(first.raw, second.raw, sums.raw)};
}

HWY_INLINE Floats accumulate(Floats weights, Floats operands, Floats sums) {
  return {dotPairs(sums.raw, weights.raw, operands.raw)};
}

HWY_INLINE Floats firstOfPairs(Floats pairs) {
  return {_mm512_castsi512_ps(_mm512_slli_epi32(_mm512_castps_si512(pairs.raw), 16))};
}

HWY_INLINE Floats secondOfPairs(Floats pairs) {
  return {_mm512_and_ps(pairs.raw, _mm512_castsi512_ps(_mm512_set1_epi32(-0x10000)))};
}
