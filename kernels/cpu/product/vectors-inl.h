// The compiler's own vectors, in which the product's loops are written once for every instruction
// set. The including file defines kLanes first, and afterwards the few instructions that these
// vectors cannot express: see panel-inl.h.

constexpr std::size_t kVectorBytes = 4 * kLanes;
constexpr std::size_t kCacheLine = 64;

using Floats = float __attribute__((vector_size(kVectorBytes)));
using Words = std::uint32_t __attribute__((vector_size(kVectorBytes)));
using Ints = std::int32_t __attribute__((vector_size(kVectorBytes)));
using Shorts = std::int16_t __attribute__((vector_size(kVectorBytes)));
using Bytes = std::int8_t __attribute__((vector_size(kVectorBytes)));

/// One step of a panel's weights.
using Pair = std::array<Words, 2>;

/// The type of the sums of products of this operand.
template <OperandType kType>
using Sums = std::conditional_t<isInteger(kType), Ints, Floats>;

/// This picks an overload of `accumulate`.
template <OperandType kType>
struct As {};

template <class To, class From>
HWY_INLINE To bitCast(From vector) {
  return reinterpret_cast<To>(vector);
}

template <class Vector = Floats>
HWY_INLINE Vector load(const void* source) {
  Vector vector;
  std::memcpy(&vector, source, sizeof(vector));
  return vector;
}

template <class Vector>
HWY_INLINE void store(Vector vector, void* target) {
  std::memcpy(target, &vector, sizeof(vector));
}

/// Fills a vector with the four bytes at `source`.
template <class Vector = Floats>
HWY_INLINE Vector broadcast(const void* source) {
  // Subtracting +0 changes nothing, where adding it would turn -0 into +0.
  return load<std::remove_cvref_t<decltype(Vector{}[0])>>(source) - Vector{};
}

template <class Vector>
HWY_INLINE Floats toFloats(Vector vector) {
  return __builtin_convertvector(vector, Floats);
}
