// What panel-inl.h needs for levels, in AVX-512 with VNNI.

constexpr std::size_t kLanes = 16;
constexpr std::size_t kTileTokens = 12;
constexpr std::size_t kRegisterTokens = 12;

#include "kernels/cpu/product/vectors-inl.h"

HWY_INLINE __m512i raw(Words words) {
  return reinterpret_cast<__m512i>(words);
}

HWY_INLINE Floats multiplyAdd(Floats first, Floats second, Floats sums) {
  return _mm512_fmadd_ps(first, second, sums);
}

HWY_INLINE __m128i load16(const std::uint8_t* bytes) {
  return _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes));
}

// g++ 12 finds an unset variable in its own header unless these two have a mask.
HWY_INLINE Words repeat16(const std::uint8_t* bytes) {
  return reinterpret_cast<Words>(_mm512_maskz_broadcast_i32x4(0xFFFF, load16(bytes)));
}

HWY_INLINE Words widenBytes(const std::uint8_t* bytes) {
  return reinterpret_cast<Words>(_mm512_maskz_cvtepu8_epi32(0xFFFF, load16(bytes)));
}

HWY_INLINE Words lookUp16(Words table, Words indices) {
  return reinterpret_cast<Words>(_mm512_shuffle_epi8(raw(table), raw(indices)));
}

HWY_INLINE Pair interleave(Words lows, Words highs) {
  return {reinterpret_cast<Words>(_mm512_unpacklo_epi8(raw(lows), raw(highs))),
          reinterpret_cast<Words>(_mm512_unpackhi_epi8(raw(lows), raw(highs)))};
}

HWY_INLINE Ints accumulate(As<OperandType::Int8> /*type*/, Words weights, Words operands,
                           Ints sums) {
  return reinterpret_cast<Ints>(
      _mm512_dpbusd_epi32(reinterpret_cast<__m512i>(sums), raw(weights), raw(operands)));
}
