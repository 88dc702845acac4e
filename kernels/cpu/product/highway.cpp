// The product in FP32, and in integers without VNNI. Highway compiles this file once per
// instruction set.

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "kernels/cpu/product/float_decoder.h"
#include "kernels/cpu/product/instruction_sets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/product/highway.cpp"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/highway.h>

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_SSE4 || \
    HWY_TARGET == HWY_NEON
HWY_BEFORE_NAMESPACE();
namespace taper::product::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> kF32;
constexpr hn::ScalableTag<std::uint32_t> kU32;
constexpr hn::ScalableTag<std::uint16_t> kU16;
constexpr hn::ScalableTag<std::uint8_t> kU8;

constexpr std::size_t kLanes = hn::MaxLanes(kF32);
constexpr bool kHas32Registers = HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_NEON;
constexpr std::size_t kTileTokens = kHas32Registers ? 12 : 6;
constexpr std::size_t kRegisterTokens = kHas32Registers ? 10 : 4;
constexpr std::size_t kBlockRows = kHas32Registers ? 8 : 6;
constexpr OperandType kFloatType = OperandType::Fp32;

using RunDecoder = FloatDecoder;

#include "kernels/cpu/product/vectors-inl.h"

template <class Tag, class Vector>
HWY_INLINE hn::Vec<Tag> toHighway(Tag /*tag*/, Vector vector) {
  hn::Vec<Tag> wrapped;
  wrapped.raw = reinterpret_cast<decltype(wrapped.raw)>(vector);
  return wrapped;
}

HWY_INLINE Floats multiplyAdd(Floats first, Floats second, Floats sums) {
  return hn::MulAdd(toHighway(kF32, first), toHighway(kF32, second), toHighway(kF32, sums)).raw;
}

HWY_INLINE Words repeat16(const std::uint8_t* bytes) {
  return bitCast<Words>(hn::LoadDup128(kU8, bytes).raw);
}

HWY_INLINE Words lookUp16(Words table, Words indices) {
  return bitCast<Words>(hn::TableLookupBytes(toHighway(kU8, table), toHighway(kU8, indices)).raw);
}

HWY_INLINE Pair interleave(Words lows, Words highs) {
  return {
      bitCast<Words>(hn::InterleaveLower(kU8, toHighway(kU8, lows), toHighway(kU8, highs)).raw),
      bitCast<Words>(hn::InterleaveUpper(kU8, toHighway(kU8, lows), toHighway(kU8, highs)).raw)};
}

HWY_INLINE Words widenBytes(const std::uint8_t* bytes) {
  const hn::Rebind<std::uint8_t, decltype(kU32)> narrow;
  return bitCast<Words>(hn::PromoteTo(kU32, hn::LoadU(narrow, bytes)).raw);
}

// The sums are added to in assembly. Given the choice, g++ 12 writes a sum over another operand and
// reorders the additions, and then it runs out of registers. Highway 1.0.3 also lacks pmaddubsw.
HWY_INLINE Floats accumulate(As<OperandType::Fp32> /*type*/, Words weights, Words operands,
                             Floats sums) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sums) : "v"(weights), "v"(operands));
  return sums;
#else
  return multiplyAdd(bitCast<Floats>(weights), bitCast<Floats>(operands), sums);
#endif
}

#if HWY_ARCH_X86
HWY_INLINE Ints accumulate(As<OperandType::Int16> /*type*/, Words weights, Words operands,
                           Ints sums) {
#if HWY_TARGET == HWY_SSE4
  asm volatile("pmaddwd %2, %1; paddd %1, %0" : "+x"(sums), "+x"(weights) : "x"(operands));
#else
  Words products;
  asm volatile("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0"
               : "+v"(sums), "=v"(products)
               : "v"(weights), "v"(operands));
#endif
  return sums;
}

HWY_INLINE Ints accumulate(As<OperandType::Int4> /*type*/, Words weights, Words operands,
                           Ints sums) {
#if HWY_TARGET == HWY_SSE4
  asm volatile("pmaddubsw %2, %1; paddw %1, %0" : "+x"(sums), "+x"(weights) : "x"(operands));
#else
  Words products;
  asm volatile("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0"
               : "+v"(sums), "=v"(products)
               : "v"(weights), "v"(operands));
#endif
  return sums;
}

HWY_INLINE Ints addHalves(As<OperandType::Int4> /*type*/, Ints sums) {
  return accumulate(As<OperandType::Int16>(), bitCast<Words>(sums), Words{} + 0x00010001, Ints{});
}
#endif

/// Decodes the bytes of a `ByteCode` to BF16. Handling group 0 takes 6 of the 15 instructions, and
/// most panels of scaled weights have no byte in it, so `kListed` can leave it out.
template <bool kListed>
class ByteCodeDecoder {
public:
  HWY_INLINE explicit ByteCodeDecoder(const ByteCode& code)
      : highs_(hn::LoadDup128(kU8, code.highs.data())),
        stepBits_(hn::LoadDup128(kU8, code.stepBits.data()) & hn::Set(kU8, kListed ? 0xFF : 7)),
        lowBits_(hn::LoadDup128(kU8, code.lowBits.data())),
        listedHighs_(hn::LoadDup128(kU8, code.listedHighs.data())),
        listedLows_(hn::LoadDup128(kU8, code.listedLows.data())) {}

  HWY_INLINE Pair operator()(const std::uint8_t* source) const {
    const Vector bytes = hn::Load(kU8, source);
    const Vector group = bytes & hn::Set(kU8, 15);
    const Vector stepBits = hn::TableLookupBytes(stepBits_, group);
    const Vector shifted = hn::BitCast(kU8, hn::ShiftRight<4>(hn::BitCast(kU16, bytes)));
    const Vector p = kListed ? shifted & hn::Set(kU8, 7) : shifted;
    Vector high = hn::TableLookupBytes(highs_, group) + (p & stepBits);
    Vector low = (bytes | hn::Set(kU8, 0x80)) & hn::TableLookupBytes(lowBits_, group);
    if constexpr (kListed) {
      high |= hn::TableLookupBytesOr0(listedHighs_, p | stepBits);
      low |= hn::TableLookupBytesOr0(listedLows_, p | stepBits);
    }
    high = hn::OrAnd(high, bytes, hn::Set(kU8, 0x80));
    return interleave(bitCast<Words>(low.raw), bitCast<Words>(high.raw));
  }

private:
  using Vector = hn::Vec<decltype(kU8)>;

  Vector highs_;
  Vector stepBits_;
  Vector lowBits_;
  Vector listedHighs_;
  Vector listedLows_;
};

#include "kernels/cpu/product/panel-inl.h"
// This include must follow the one above.
#include "kernels/cpu/product/float_loops-inl.h"

#if HWY_ARCH_X86
constexpr ProductSet kProducts{&kFloatProduct, &kIntegerProduct<OperandType::Int16>,
                               &kIntegerProduct<OperandType::Int4>};
#else
constexpr ProductSet kProducts{&kFloatProduct};
#endif

}  // namespace taper::product::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
namespace taper {

ProductSet simdProducts(std::string_view name) {
  using namespace product;
  using Entry = std::pair<std::string_view, const ProductSet*>;
  for (const auto& [own, products] :
       {Entry{"avx512", HWY_CHOOSE_AVX3(kProducts)}, Entry{"avx2", HWY_CHOOSE_AVX2(kProducts)},
        Entry{"sse4", HWY_CHOOSE_SSE4(kProducts)}, Entry{"neon", HWY_CHOOSE_NEON(kProducts)}}) {
    if (own == name && products != nullptr) {
      return *products;
    }
  }
  return {};
}

}  // namespace taper
#endif
