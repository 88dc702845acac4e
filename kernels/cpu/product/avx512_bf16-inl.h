// What panel-inl.h and float_loops-inl.h need for BF16, in AVX-512 with VBMI and BF16.

constexpr OperandType kFloatType = OperandType::Bf16;
constexpr std::size_t kBlockRows = 8;

HWY_INLINE Floats accumulate(As<OperandType::Bf16> /*type*/, Words weights, Words operands,
                             Floats sums) {
  return _mm512_dpbf16_ps(sums, reinterpret_cast<__m512bh>(weights),
                          reinterpret_cast<__m512bh>(operands));
}

/// Decodes any byte of a `ByteCode` by two lookups in tables of 128 bytes.
class PermuteDecoder {
public:
  HWY_INLINE explicit PermuteDecoder(const ByteCode& code)
      : lowerHighs_(_mm512_loadu_si512(&code.allHighs[0])),
        upperHighs_(_mm512_loadu_si512(&code.allHighs[64])),
        lowerLows_(_mm512_loadu_si512(&code.allLows[0])),
        upperLows_(_mm512_loadu_si512(&code.allLows[64])) {}

  HWY_INLINE Pair operator()(const std::uint8_t* source) const {
    constexpr int kFirstOrBothOthers = 0xF8;
    const __m512i bytes = _mm512_load_si512(source);
    const __m512i low = _mm512_permutex2var_epi8(lowerLows_, bytes, upperLows_);
    const __m512i high =
        _mm512_ternarylogic_epi32(_mm512_permutex2var_epi8(lowerHighs_, bytes, upperHighs_), bytes,
                                  _mm512_set1_epi8(-128), kFirstOrBothOthers);
    return interleave(reinterpret_cast<Words>(low), reinterpret_cast<Words>(high));
  }

private:
  __m512i lowerHighs_;
  __m512i upperHighs_;
  __m512i lowerLows_;
  __m512i upperLows_;
};

template <bool kListed>
using ByteCodeDecoder = PermuteDecoder;

/// Loads a run of an operand as BF16, from a format's own codes or from plain BF16.
class RunDecoder {
public:
  HWY_INLINE explicit RunDecoder(const BlockSide& side)
      : codes_(side.operand->bytes.data()),
        halves_(side.operand->wide.halves.data()),
        highs_(side.halves->highs),
        lows_(side.halves->lows) {}

  HWY_INLINE void operator()(std::size_t index, std::size_t count, std::uint16_t* out) const {
    if (codes_ == nullptr) {
      for (std::size_t i = 0; i < count; i += 32) {
        const auto wanted = static_cast<__mmask32>(firstOf64(count - i));
        _mm512_store_si512(out + i, _mm512_maskz_loadu_epi16(wanted, halves_ + index + i));
      }
      return;
    }
    // Interleaving works within each 16 bytes, and this order makes up for it.
    const __m512i order = _mm512_setr_epi64(0, 4, 1, 5, 2, 6, 3, 7);
    for (std::size_t i = 0; i < count; i += 64) {
      const __m512i loaded = _mm512_maskz_loadu_epi8(firstOf64(count - i), codes_ + index + i);
      const __m512i codes = _mm512_maskz_permutexvar_epi64(0xFF, order, loaded);
      const __m512i low = lows_.at(codes);
      const __m512i high = highs_.at(codes);
      _mm512_store_si512(out + i, _mm512_unpacklo_epi8(low, high));
      _mm512_store_si512(out + i + 32, _mm512_unpackhi_epi8(low, high));
    }
  }

private:
  class Table {
  public:
    HWY_INLINE explicit Table(const std::array<std::uint8_t, 256>& bytes)
        : first_(_mm512_loadu_si512(&bytes[0])),
          second_(_mm512_loadu_si512(&bytes[64])),
          third_(_mm512_loadu_si512(&bytes[128])),
          fourth_(_mm512_loadu_si512(&bytes[192])) {}

    HWY_INLINE __m512i at(__m512i codes) const {
      return _mm512_mask_blend_epi8(_mm512_movepi8_mask(codes),
                                    _mm512_permutex2var_epi8(first_, codes, second_),
                                    _mm512_permutex2var_epi8(third_, codes, fourth_));
    }

  private:
    __m512i first_;
    __m512i second_;
    __m512i third_;
    __m512i fourth_;
  };

  static HWY_INLINE __mmask64 firstOf64(std::size_t count) {
    return count >= 64 ? ~__mmask64{0} : (__mmask64{1} << count) - 1;
  }

  const std::uint8_t* codes_;
  const std::uint16_t* halves_;
  Table highs_;
  Table lows_;
};
