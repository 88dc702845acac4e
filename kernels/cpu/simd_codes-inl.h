// Values to codes and back. Included by simd.cpp once per target.

inline void pack(const Codec& codec, std::span<const float> rounded, std::uint16_t* codes) {
  const Format& format = *codec.format;
  const Words signBit = allBits(1U << (format.bits - 1));
  const hn::Rebind<std::uint16_t, decltype(kU32)> narrow;
  const auto select = [](Mask mask, Words yes, Words no)
                          HWY_ATTR { return hn::IfThenElse(hn::RebindMask(kU32, mask), yes, no); };

  const std::size_t end = whole(rounded.size());
  for (std::size_t i = 0; i < end; i += kWidth) {
    const Floats values = hn::LoadU(kF32, &rounded[i]);
    const Mask finite = isFinite(kF32, values);
    const Floats magnitudes = hn::IfThenElseZero(finite, hn::Abs(values));
    const Floats steps = magnitudes / atExponent(codec.steps, magnitudes);
    Words code = hn::BitCast(kU32, hn::ConvertTo(kI32, steps));
    code = select(finite, code + atExponent(codec.codeOffsets, magnitudes),
                  allBits(format.infinityCode.value_or(0)));
    code = select(isNegative(values), format.integer ? signBit + signBit - code : signBit | code,
                  code);
    code = select(hn::IsNaN(values), allBits(format.nanCode.value_or(0)), code);
    hn::StoreU(hn::TruncateTo(narrow, code), narrow, codes + i);
  }
  referenceKernels().pack(codec, rounded.subspan(end), codes + end);
}

/// Encodes whole vectors of any values through an `encodeTable`.
inline void encodeByGather(const std::uint8_t* table, std::span<const float> values, float scale,
                           std::uint8_t* codes) {
  const hn::Rebind<std::uint8_t, decltype(kU32)> narrow;
  for (std::size_t i = 0; i < values.size(); i += kWidth) {
    const Floats unscaled = hn::LoadU(kF32, &values[i]);
    const Words bits = asWords(keepFinite(unscaled, unscaled * all(scale)));
    const Words index = hn::ShiftRight<15>(bits | ((bits & allBits(0x7FFF)) + allBits(0x7FFF)));
    const auto code = hn::GatherOffset(kI32, reinterpret_cast<const std::int32_t*>(table),
                                       hn::BitCast(kI32, index));
    hn::StoreU(hn::TruncateTo(narrow, hn::BitCast(kU32, code)), narrow, codes + i);
  }
}

/// Returns the codes of magnitudes within the format's range, from their float32s' top two bytes.
template <Rounding kMode>
HWY_INLINE Bytes magnitudeCodes(const ShuffleTables& tables, Bytes high, Bytes low) {
  const Bytes field = high + high - hn::VecFromMask(kU8, topBitSet(low));
  const Bytes row = hn::SaturatedSub(field, allBytes(tables.firstField));
  const Bytes half = atRow(tables.halfSteps, row);

  Bytes sum = low & allBytes(0x7F);
  if constexpr (kMode == Rounding::Away) {
    sum += half;
  } else if constexpr (kMode == Rounding::Even) {
    const auto even = ((low | allBytes(0x80)) & (half + half)) == hn::Zero(kU8);
    sum += half + hn::VecFromMask(kU8, even);
  }
  const Bytes roundedRow = row - hn::VecFromMask(kU8, topBitSet(sum));

  // Bytes have no shift by a varying count. Instead, a 1 is put just below the kept bits, which
  // makes four bits that tell both the mantissa and its width.
  alignas(16) static constexpr std::array<std::uint8_t, 16> kMantissas{0, 0, 0, 1, 0, 2, 1, 3,
                                                                       0, 4, 2, 5, 1, 6, 3, 7};
  const Bytes marked = (sum & (hn::Zero(kU8) - half)) | half;
  const Bytes index = hn::BitCast(kU8, hn::ShiftRight<3>(hn::BitCast(kU16, marked))) & allBytes(15);
  return atRow(tables.firstCodes, roundedRow) +
         hn::TableLookupBytes(hn::LoadDup128(kU8, kMantissas.data()), index);
}

/// Encodes whole groups of four vectors. The rare group with a value beyond the format's largest
/// goes through the `encodeTable`, which is fetched only then, as that takes a lock.
template <Rounding kMode>
void encodeByShuffle(const Codec& codec, std::span<const float> values, float scale,
                     std::uint8_t* codes) {
  const Format& format = *codec.format;
  const std::uint8_t* table = nullptr;
  const ShuffleTables tables =
      *codec.shuffles;  // A local copy cannot alias the codes being stored.
  const Halves largest = topHalfOf(format.largest);
  const Bytes signBit = allBytes(static_cast<std::uint8_t>(1U << (format.bits - 1)));
  const Bytes unsignedCode = allBytes(format.negativeZero ? 0xFF : 0);
  const auto scaledHalves = [scale](const float* next) HWY_ATTR {
    prefetchAhead(next);
    return topHalves<kMode>(hn::LoadU(kF32, next) * all(scale),
                            hn::LoadU(kF32, next + kWidth) * all(scale));
  };

  for (std::size_t i = 0; i < values.size(); i += 4 * kWidth) {
    const Halves first = scaledHalves(&values[i]);
    const Halves second = scaledHalves(&values[i + 2 * kWidth]);
    const Halves greater = hn::Max(first & allHalves(0x7FFF), second & allHalves(0x7FFF));
    if (HWY_UNLIKELY(!hn::AllFalse(kU16, exceeds(greater, largest)))) {
      table = table != nullptr ? table : encodeTable(codec).data();
      encodeByGather(table, values.subspan(i, 4 * kWidth), scale, codes + i);
      continue;
    }
    const Bytes high = hn::ConcatOdd(kU8, hn::BitCast(kU8, second), hn::BitCast(kU8, first));
    const Bytes low = hn::ConcatEven(kU8, hn::BitCast(kU8, second), hn::BitCast(kU8, first));
    const Bytes code = magnitudeCodes<kMode>(tables, high, low);
    const auto negative = hn::AndNot(code == unsignedCode, topBitSet(high));
    hn::StoreU(code | hn::IfThenElseZero(negative, signBit), kU8, codes + i);
  }
}

inline void encode(const Codec& codec, std::span<const float> values, float scale,
                   std::uint8_t* codes) {
  static constexpr std::array kByMode{encodeByShuffle<Rounding::Even>,
                                      encodeByShuffle<Rounding::Away>,
                                      encodeByShuffle<Rounding::Zero>};
  const std::size_t end = whole(values.size(), 4 * kWidth);
  if (codec.shuffles) {
    kByMode.at(static_cast<std::size_t>(codec.rule.mode))(codec, values.first(end), scale, codes);
  } else {
    encodeByGather(encodeTable(codec).data(), values.first(end), scale, codes);
  }
  referenceKernels().encode(codec, values.subspan(end), scale, codes + end);
}

template <class Code>
void decode(const float* table, std::span<const Code> codes, float* out) {
  const hn::Rebind<Code, decltype(kI32)> narrow;
  // A gather of eight lanes or fewer is slower than plain loads.
  const std::size_t end = kWidth > 8 ? whole(codes.size()) : 0;
  for (std::size_t i = 0; i < end; i += kWidth) {
    const auto indices = hn::PromoteTo(kI32, hn::LoadU(narrow, &codes[i]));
    hn::StoreU(hn::GatherIndex(kF32, table, indices), kF32, out + i);
  }
#pragma GCC unroll 8
  for (std::size_t i = end; i < codes.size(); ++i) {
    std::memcpy(out + i, table + codes[i], sizeof(float));
  }
}

/// Looks up each lane's lowest four bits in `levels`. Sixteen levels fit in registers, where a
/// lookup is several times as fast as a gather.
HWY_INLINE Floats nibbleLevels(const NibbleLevels& levels, Words codes) {
  const auto lanes = hn::IndicesFromVec(kF32, codes & allBits(kWidth - 1));
  Floats values = hn::TableLookupLanes(hn::LoadU(kF32, levels.data()), lanes);
  for (std::size_t first = kWidth; first < levels.size(); first += kWidth) {
    const Mask isHere = hn::RebindMask(kF32, (codes & allBits(16 - kWidth)) == allBits(first));
    values = hn::IfThenElse(isHere, hn::TableLookupLanes(hn::LoadU(kF32, &levels[first]), lanes),
                            values);
  }
  return values;
}

inline void decodeNibblePairs(const NibbleLevels& table, std::span<const std::uint8_t> bytes,
                              int firstShift, float* out) {
  const NibbleLevels levels = table;  // A local copy cannot alias the values being stored.
  const hn::Rebind<std::uint8_t, decltype(kU32)> stored;
  const std::size_t end = whole(bytes.size());
  for (std::size_t i = 0; i < end; i += kWidth) {
    const Words pairs = hn::PromoteTo(kU32, hn::LoadU(stored, &bytes[i]));
    hn::StoreInterleaved2(nibbleLevels(levels, hn::ShiftRightSame(pairs, firstShift)),
                          nibbleLevels(levels, hn::ShiftRightSame(pairs, 4 - firstShift)), kF32,
                          out + 2 * i);
  }
  referenceKernels().decodeNibblePairs(levels, bytes.subspan(end), firstShift, out + 2 * end);
}

template <class Element>
void decodeNibbles(const NibbleLevels& levels, std::span<const Element> elements, int shift,
                   float* out) {
  const hn::Rebind<Element, decltype(kU32)> stored;
  const std::size_t end = whole(elements.size());
  for (std::size_t i = 0; i < end; i += kWidth) {
    Words words;
    if constexpr (sizeof(Element) == 1) {
      words = hn::PromoteTo(kU32, hn::LoadU(stored, &elements[i]));
    } else {
      words = hn::LoadU(stored, &elements[i]);
    }
    hn::StoreU(nibbleLevels(levels, hn::ShiftRightSame(words, shift)), kF32, out + i);
  }
  for (std::size_t i = end; i < elements.size(); ++i) {
    out[i] = levels[elements[i] >> shift & 15];
  }
}
