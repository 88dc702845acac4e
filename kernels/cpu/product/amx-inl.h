// The product on AMX tiles. The including file has panel-inl.h with 16 lanes, and defines `Tiles`,
// which owns the eight tile registers while it lives, with these instructions as static members:
//
//   zero<kTile>(), load<kTile>(rows, stride) and store<kTile>(rows, stride);
//   multiply<kType, kSums, kTokens, kWeights>(), which is tdpbf16ps or tdpbsud.
//
// A decoded panel already has the order that a tile of weights needs, and packed tokens that of a
// tile of tokens. Tiles 0 to 3 hold sums, 4 and 5 tokens, and 6 and 7 the panel's two halves.

static_assert(kVectorBytes == kAmxRowBytes);

struct StepWriter {
  HWY_INLINE void take(const Pair& weights) { *next++ = weights; }

  Pair* next;
};

template <OperandType kType>
class AmxLoop {
public:
  /// A row of a tile has this many inputs.
  static constexpr std::size_t kTileInputs = kAmxRows * kTerms<kType>;

  template <class Decoder>
  static void run(const GroupProduct& group, std::size_t index) {
    const std::size_t output = index * kPanelWidth;
    Decoder decoder(*group.code);
    const std::uint8_t* bytes = group.weights + index * group.panelBytes;
    std::array<Pair, kDepth / kTerms<kType>> steps;
    StepWriter writer{steps.data()};
    for (std::size_t quad = 0; quad < roundUp(group.depth, kTileInputs) / kQuad; ++quad) {
#pragma GCC unroll 2
      for (std::size_t line = 0; line < kQuadBytes<Decoder>; line += kCacheLine) {
        __builtin_prefetch(bytes + kLookAhead + line);
      }
      if (quad % kHif4Groups == 0) {
        decoder.moveTo(group, output, quad);
      }
      decoder.decode(bytes, writer);
      bytes += kQuadBytes<Decoder>;
    }
    PanelFactors factors;
    decodeFactors(group, output, factors);

    TileSums sums;
    for (std::size_t first = 0; first < group.tokenCount; first += sums.size()) {
      const IndexRange tokens{first, std::min(first + sums.size(), group.tokenCount)};
      for (std::size_t block = 0; block * group.blockLength < group.depth; ++block) {
        const IndexRange inputs = IndexRange{0, group.depth}.piece(block, group.blockLength);
        multiply(group, steps.data(), tokens, inputs, sums);
        addToTotals(group, sums, tokens, block, factors[block], group.sums + output);
      }
    }
  }

private:
  using TokenSums = std::array<Sums<kType>, 2>;
  using TileSums = std::array<TokenSums, 2 * kAmxRows>;

  HWY_INLINE static void multiply(const GroupProduct& group, const Pair* steps, IndexRange tokens,
                                  IndexRange inputs, TileSums& sums) {
    const bool isTall = tokens.size() > kAmxRows;
    Tiles::zero<0>();
    Tiles::zero<1>();
    Tiles::zero<2>();
    Tiles::zero<3>();
    for (std::size_t input = inputs.begin; input < inputs.end; input += kTileInputs) {
      const std::byte* rows = group.tokens + (tokens.begin * kDepth + input) * sizeOf(kType);
      const Pair& weights = steps[input / kTerms<kType>];
      Tiles::load<4>(rows, kRowBytes<kType>);
      Tiles::load<6>(weights.data(), sizeof(Pair));
      Tiles::multiply<kType, 0, 4, 6>();
      Tiles::load<7>(weights.data() + 1, sizeof(Pair));
      Tiles::multiply<kType, 1, 4, 7>();
      if (isTall) {
        Tiles::load<5>(rows + kAmxRows * kRowBytes<kType>, kRowBytes<kType>);
        Tiles::multiply<kType, 2, 5, 6>();
        Tiles::multiply<kType, 3, 5, 7>();
      }
    }
    Tiles::store<0>(sums[0].data(), sizeof(TokenSums));
    Tiles::store<1>(sums[0].data() + 1, sizeof(TokenSums));
    if (isTall) {
      Tiles::store<2>(sums[kAmxRows].data(), sizeof(TokenSums));
      Tiles::store<3>(sums[kAmxRows].data() + 1, sizeof(TokenSums));
    }
  }

  HWY_INLINE static void addToTotals(const GroupProduct& group, const TileSums& sums,
                                     IndexRange tokens, std::size_t block,
                                     std::array<Floats, 2> factors, float* totals) {
    const float* tokenFactors = group.tokenFactors + block * group.blockStride;
    for (std::size_t token = tokens.begin; token < tokens.end; ++token) {
#pragma GCC unroll 2
      for (std::size_t half = 0; half < 2; ++half) {
        Sums<kType> own = sums[token - tokens.begin][half];
        if constexpr (hasStarts(kType)) {
          own += group.tokenStarts[block * group.blockStride + token];
        }
        addScaled(toFloats(own), tokenFactors + token, factors[half],
                  totals + token * kGroup + half * kLanes);
      }
    }
  }
};

template <OperandType kType>
void multiplyGroupOnTiles(const GroupProduct& group) {
  if (group.tokenCount <= kMostVectorTokens) {
    multiplyGroup<kType>(group);
    return;
  }
  const Tiles configured;
  for (std::size_t panel = 0; panel < group.panels; ++panel) {
    withDecoder<kType, AmxLoop<kType>>(group, panel);
  }
}

template <OperandType kType>
constexpr ProductKernels kAmxProduct{
    .instructions = kType == OperandType::Bf16 ? "AMX in BF16" : "AMX in INT8",
    .operands = kType,
    .products = Products::Amx,
    .lanes = kLanes,
    .tileTokens = 2 * kAmxRows,
    .shortestBlock = AmxLoop<kType>::kTileInputs,
    .multiplyGroup = multiplyGroupOnTiles<kType>,
    .addRows = isInteger(kType) ? nullptr : addRows};
