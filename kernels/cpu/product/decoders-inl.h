// The decoders of each WeightLayout, for any instruction set. Part of panel-inl.h.
//
// A decoder turns the bytes of one quad into *steps*, each of which has a word of operands for
// every output, and hands them to a consumer's `take` while they are in registers. `moveTo` comes
// before the first quad of each block, and of each 16.

/// A word holds this many operands, and a quad takes this many steps.
template <OperandType kType>
constexpr std::size_t kTerms = 4 / sizeOf(kType);
template <OperandType kType>
constexpr std::size_t kQuadSteps = sizeOf(kType);

/// Widens the first or the second BF16 of each lane.
HWY_INLINE Words halfOfPairs(Words pairs, std::size_t half) {
  return half == 0 ? pairs << 16 : pairs & 0xFFFF0000;
}

HWY_INLINE Words levelAsFloat(Words quads, std::size_t input) {
  const Ints level = bitCast<Ints>(quads << (24 - 8 * placeInQuad(input))) >> 24;
  return bitCast<Words>(toFloats(level));
}

/// Returns one step's operands, from four levels in each lane.
template <OperandType kType>
HWY_INLINE Words stepOfLevels(Words quads, std::size_t step) {
  if constexpr (kType == OperandType::Fp32) {
    return levelAsFloat(quads, step);
  } else if constexpr (kType == OperandType::Bf16) {
    return levelAsFloat(quads, 2 * step) >> 16 | levelAsFloat(quads, 2 * step + 1);
  } else if constexpr (kType == OperandType::Int16) {
    return bitCast<Words>(bitCast<Shorts>(step == 0 ? quads << 8 : quads) >> 8);
  } else {
    return quads;
  }
}

/// Hands on the steps of two inputs, given as two vectors of BF16 pairs.
template <OperandType kType, class Consumer>
HWY_INLINE void takePairs(const Pair& pairs, Consumer& consumer) {
  if constexpr (kType == OperandType::Bf16) {
    consumer.take(pairs);
  } else {
    consumer.take({halfOfPairs(pairs[0], 0), halfOfPairs(pairs[1], 0)});
    consumer.take({halfOfPairs(pairs[0], 1), halfOfPairs(pairs[1], 1)});
  }
}

HWY_INLINE Words nibblesOf(const std::uint8_t* bytes, std::size_t half) {
  return load<Words>(bytes) >> 4 * half & 0x0F0F0F0F;
}

template <OperandType kType, bool kListed>
class ByteCodeQuads {
public:
  static constexpr WeightLayout kLayout = WeightLayout::ByteCodes;

  HWY_INLINE explicit ByteCodeQuads(const WeightCode& code) : toPairs_(*code.byteCode) {}

  HWY_INLINE void moveTo(const GroupProduct& /*group*/, std::size_t /*output*/,
                         std::size_t /*quad*/) {}

  template <class Consumer>
  HWY_INLINE void decode(const std::uint8_t* bytes, Consumer& consumer) const {
    takePairs<kType>(toPairs_(bytes), consumer);
    takePairs<kType>(toPairs_(bytes + kVectorBytes), consumer);
  }

private:
  std::enable_if_t<!isInteger(kType), ByteCodeDecoder<kListed>> toPairs_;
};

template <OperandType kType>
class NibbleCodeQuads {
public:
  static constexpr WeightLayout kLayout = WeightLayout::NibbleCodes;

  HWY_INLINE explicit NibbleCodeQuads(const WeightCode& code)
      : lows_(repeat16(code.lows.data())), highs_(repeat16(code.highs.data())) {}

  HWY_INLINE void moveTo(const GroupProduct& /*group*/, std::size_t /*output*/,
                         std::size_t /*quad*/) {}

  template <class Consumer>
  HWY_INLINE void decode(const std::uint8_t* bytes, Consumer& consumer) const {
#pragma GCC unroll 2
    for (std::size_t half = 0; half < 2; ++half) {
      const Words codes = nibblesOf(bytes, half);
      takePairs<kType>(interleave(lookUp16(lows_, codes), lookUp16(highs_, codes)), consumer);
    }
  }

private:
  Words lows_;
  Words highs_;
};

template <OperandType kType, WeightLayout kOwnLayout>
class LevelQuads {
public:
  static constexpr WeightLayout kLayout = kOwnLayout;

  HWY_INLINE explicit LevelQuads(const WeightCode& code)
      : table_(repeat16(code.levels.data()) ^ (kLayout == WeightLayout::Hif4 ? kAdd128 : kOffset)) {
  }

  HWY_INLINE void moveTo(const GroupProduct& group, std::size_t output, std::size_t quad) {
    if constexpr (kLayout == WeightLayout::Hif4) {
      const std::uint32_t* words = group.halvings + quad / kHif4Groups * kGroup + output;
      const std::size_t shift = quad % kHif4Groups * 2;
      halvings_ = {load<Words>(words) >> shift, load<Words>(words + kLanes) >> shift};
    }
  }

  template <class Consumer>
  HWY_INLINE void decode(const std::uint8_t* bytes, Consumer& consumer) {
    const Pair levels{levelsOf(bytes, 0), levelsOf(bytes, 1)};
#pragma GCC unroll 4
    for (std::size_t step = 0; step < kQuadSteps<kType>; ++step) {
      consumer.take({stepOfLevels<kType>(levels[0], step), stepOfLevels<kType>(levels[1], step)});
    }
  }

private:
  /// XOR with this adds 128 to each signed byte, which makes it unsigned.
  static constexpr std::uint32_t kAdd128 = 0x80808080;
  static constexpr std::uint32_t kOffset = hasStarts(kType) ? kAdd128 : 0;

  HWY_INLINE Words levelsOf(const std::uint8_t* bytes, std::size_t half) {
    if constexpr (kLayout == WeightLayout::Levels) {
      return load<Words>(bytes + half * kVectorBytes) ^ kOffset;
    }
    const Words levels = lookUp16(table_, nibblesOf(bytes, half));
    if constexpr (kLayout == WeightLayout::Hif4) {
      // These are unsigned multiples of 4, so a whole word's shift halves each, and the 128 in it.
      const Words count = halvings_[half] & 3;
      halvings_[half] >>= 2;
      const Words halved128 = (Words{} + kAdd128) >> count;
      return bitCast<Words>(bitCast<Bytes>(levels >> count) - bitCast<Bytes>(halved128)) ^ kOffset;
    }
    return levels;
  }

  Words table_;
  Pair halvings_{};
};

/// Calls `Loop::run<Decoder>` with the decoder that a panel needs. `PackedWeights` gives each type
/// of operand only the layouts that have a case for it here.
template <OperandType kType, class Loop>
HWY_INLINE void withDecoder(const GroupProduct& group, std::size_t panel) {
  const WeightLayout layout = group.code->layout;
  if (layout == WeightLayout::Hif4) {
    Loop::template run<LevelQuads<kType, WeightLayout::Hif4>>(group, panel);
  } else if (layout == WeightLayout::Levels) {
    if constexpr (kType != OperandType::Int4) {
      Loop::template run<LevelQuads<kType, WeightLayout::Levels>>(group, panel);
    }
  } else if constexpr (isInteger(kType)) {
    Loop::template run<LevelQuads<kType, WeightLayout::Nibbles>>(group, panel);
  } else if (layout == WeightLayout::NibbleCodes) {
    Loop::template run<NibbleCodeQuads<kType>>(group, panel);
  } else if (group.hasListed[panel]) {
    Loop::template run<ByteCodeQuads<kType, true>>(group, panel);
  } else {
    Loop::template run<ByteCodeQuads<kType, false>>(group, panel);
  }
}

/// A panel's factors for each block of inputs.
using PanelFactors = std::array<std::array<Floats, 2>, kDepth / kShortestBlock>;

HWY_INLINE void decodeFactors(const GroupProduct& group, std::size_t output,
                              PanelFactors& factors) {
  // The factors of a group lie apart from its weights, so they need prefetching of their own.
  constexpr std::size_t kAhead = 2048;
  const WeightCode& code = *group.code;
  const Floats common = code.commonFactor - Floats{};
  const Words least = code.leastFactor - Words{};
  const Words shift = static_cast<std::uint32_t>(code.factorShift) - Words{};
  const int lengthBits = std::countr_zero(group.factorLength);
  auto* next = factors.data();
  for (std::size_t input = 0; input < group.depth; input += group.blockLength, ++next) {
    const std::size_t index = (input >> lengthBits) * kGroup + output;
    if (const float* floats = group.factors; floats != nullptr) {
      __builtin_prefetch(floats + index + kAhead / sizeof(float));
      *next = {load(floats + index) * common, load(floats + index + kLanes) * common};
    } else {
      const std::uint8_t* bytes = group.factorBytes + index;
      __builtin_prefetch(bytes + kAhead);
      *next = {bitCast<Floats>((widenBytes(bytes) << shift) + least) * common,
               bitCast<Floats>((widenBytes(bytes + kLanes) << shift) + least) * common};
    }
  }
}
