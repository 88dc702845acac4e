// Vector types and small steps that all kernels share. Included by simd.cpp once per target.
//
// Each kernel works on whole vectors and hands what is left over to the reference.

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> kF32;
constexpr hn::ScalableTag<std::uint32_t> kU32;
constexpr hn::ScalableTag<std::int32_t> kI32;
constexpr hn::ScalableTag<std::uint16_t> kU16;
constexpr hn::ScalableTag<std::uint8_t> kU8;
constexpr hn::ScalableTag<std::int8_t> kI8;
constexpr std::size_t kWidth = hn::MaxLanes(kF32);

using Floats = hn::Vec<decltype(kF32)>;
using Words = hn::Vec<decltype(kU32)>;
using Integers = hn::Vec<decltype(kI32)>;
using Halves = hn::Vec<decltype(kU16)>;
using Bytes = hn::Vec<decltype(kU8)>;
using Mask = hn::Mask<decltype(kF32)>;

/// Rounds `count` down to a multiple of `size`.
constexpr std::size_t whole(std::size_t count, std::size_t size = kWidth) {
  return count - count % size;
}

HWY_INLINE Floats all(float value) {
  return hn::Set(kF32, value);
}

HWY_INLINE Words allBits(std::uint32_t bits) {
  return hn::Set(kU32, bits);
}

HWY_INLINE Halves allHalves(std::uint16_t bits) {
  return hn::Set(kU16, bits);
}

HWY_INLINE Bytes allBytes(std::uint8_t byte) {
  return hn::Set(kU8, byte);
}

HWY_INLINE Words asWords(Floats values) {
  return hn::BitCast(kU32, values);
}

template <class Tag>
HWY_INLINE auto isFinite(Tag tag, hn::Vec<Tag> values) {
  return hn::Lt(hn::Abs(values), hn::Set(tag, kInfinity));
}

/// Returns `results`, with the largest float32 in place of any infinity from a finite input.
HWY_INLINE Floats keepFinite(Floats inputs, Floats results) {
  const Mask overflowed = hn::And(hn::Abs(results) == all(kInfinity), isFinite(kF32, inputs));
  return hn::BitCast(kF32, asWords(results) + asWords(hn::VecFromMask(kF32, overflowed)));
}

HWY_INLINE Mask isNegative(Floats values) {
  return hn::RebindMask(kF32, hn::Lt(hn::BitCast(kI32, values), hn::Zero(kI32)));
}

/// Looks up the exponent field of each of `magnitudes` in a 256-entry table.
template <class Entry>
HWY_INLINE auto atExponent(const std::array<Entry, 256>& table, Floats magnitudes) {
  const auto fields = hn::BitCast(kI32, hn::ShiftRight<kFloatMantissaBits>(asWords(magnitudes)));
  return hn::GatherIndex(hn::ScalableTag<Entry>(), table.data(), fields);
}

/// Prefetches a little ahead of a loop, since the hardware's own prefetcher stops at each page.
HWY_INLINE void prefetchAhead(const void* address) {
  constexpr std::size_t kDistance = 4096;
  __builtin_prefetch(static_cast<const char*>(address) + kDistance);
}
