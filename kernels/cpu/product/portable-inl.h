// What panel-inl.h needs, in plain code for any number of lanes.

HWY_INLINE Floats multiplyAdd(Floats first, Floats second, Floats sums) {
  return first * second + sums;
}

HWY_INLINE Words repeat16(const std::uint8_t* bytes) {
  Words table{};
  std::memcpy(&table, bytes, 16);
  return table;
}

inline Words lookUp16(const Words& table, const Words& indices) {
  auto bytes = bitCast<Bytes>(indices);
  for (std::size_t i = 0; i < kVectorBytes; ++i) {
    bytes[i] = bitCast<Bytes>(table)[bytes[i]];
  }
  return bitCast<Words>(bytes);
}

inline Pair interleave(const Words& lows, const Words& highs) {
  std::array<Bytes, 2> joined{};
  for (std::size_t i = 0; i < kVectorBytes; ++i) {
    const std::size_t place = i / 16 * 16 + i % 8 * 2;
    joined[i / 8 % 2][place] = bitCast<Bytes>(lows)[i];
    joined[i / 8 % 2][place + 1] = bitCast<Bytes>(highs)[i];
  }
  return {bitCast<Words>(joined[0]), bitCast<Words>(joined[1])};
}

inline Words widenBytes(const std::uint8_t* bytes) {
  Words words{};
  for (std::size_t lane = 0; lane < kLanes; ++lane) {
    words[lane] = bytes[lane];
  }
  return words;
}

class TableDecoder {
public:
  explicit TableDecoder(const ByteCode& code) : values_(code.values.data()) {}

  Pair operator()(const std::uint8_t* bytes) const {
    Pair pairs{};
    for (std::size_t output = 0; output < 2 * kLanes; ++output) {
      const std::uint8_t* own = bytes + placeInPanel(output, kLanes);
      pairs[output / kLanes][output % kLanes] =
          bitsOf(values_[own[0]]) >> 16 | bitsOf(values_[own[1]]);
    }
    return pairs;
  }

private:
  const float* values_;
};

template <bool kListed>
using ByteCodeDecoder = TableDecoder;
