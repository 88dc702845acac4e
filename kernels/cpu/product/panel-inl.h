// The product's loops, for any instruction set. The including file has vectors-inl.h in its own
// namespace, and defines there:
//
//   kTileTokens, and kRegisterTokens, the most beside which a ByteCodeDecoder fits the registers;
//   ByteCodeDecoder<kListed>, which turns a vector of bytes into two vectors of BF16 pairs, and
//     may leave out group 0 unless kListed;
//   repeat16(bytes) and lookUp16(table, indices), for tables of 16 bytes;
//   interleave(lows, highs), which joins bytes into two vectors as `placeInPanel` expects;
//   widenBytes(bytes), which gives each lane a byte;
//   multiplyAdd on Floats;
//   accumulate(As<kType>, weights, operands, sums), which adds the products within each lane;
//   and if it has Int4 loops, addHalves(As<Int4>, sums), which gives each lane one sum.

#include "kernels/cpu/product/decoders-inl.h"

constexpr std::size_t kPanelWidth = 2 * kLanes;
/// Weights are prefetched this many bytes ahead, as the hardware's prefetcher stops at each page.
constexpr std::size_t kLookAhead = 4096;

template <OperandType kType>
constexpr std::size_t kRowBytes = kDepth * sizeOf(kType);

template <class Decoder>
constexpr std::size_t kQuadBytes = kPanelWidth * kQuad * bitsPerWeight(Decoder::kLayout) / 8;

/// What the tiles of one panel share.
struct Panel {
  const GroupProduct* group;
  std::size_t output;
  const std::uint8_t* weights;
  /// Each quad prefetches `prefetchStride` further bytes, so that memory is busy all along.
  const std::uint8_t* upcoming;
  std::size_t prefetchStride;
  PanelFactors factors;
  std::array<Pair, kDepth> steps;  ///< The decoded weights, which stay in the first-level cache.
};

/// Adds one block's sums of a token to its totals.
HWY_INLINE void addScaled(Floats sums, const float* tokenFactor, Floats factors, float* totals) {
  store(multiplyAdd(sums * broadcast(tokenFactor), factors, load(totals)), totals);
}

/// Takes a few tokens through a panel, and holds their sums over one block in registers.
template <OperandType kType, std::size_t kTokens>
class Tile {
public:
  HWY_INLINE Tile(const Panel& panel, std::size_t first)
      : operands_(panel.group->tokens + first * kRowBytes<kType>),
        tokenFactors_(panel.group->tokenFactors + first),
        tokenStarts_(hasStarts(kType) ? panel.group->tokenStarts + first : nullptr),
        blockStride_(panel.group->blockStride),
        factors_(panel.factors.data()),
        totals_(panel.group->sums + first * kGroup + panel.output) {}

  HWY_INLINE void prefetchTotals() const {
#pragma GCC unroll 16
    for (std::size_t token = 0; token < kTokens; ++token) {
#pragma GCC unroll 2
      for (std::size_t line = 0; line < 2 * kVectorBytes; line += kCacheLine) {
        __builtin_prefetch(totals_ + token * kGroup + line / sizeof(float), 1);
      }
    }
  }

  /// Prefetches as much of the next tile's tokens as this tile takes with a quad.
  HWY_INLINE void prefetchTokens(const std::byte*& next) const {
    constexpr std::size_t kBytes = kTokens * kQuad * sizeOf(kType);
#pragma GCC unroll 4
    for (std::size_t line = 0; line < kBytes; line += kCacheLine) {
      __builtin_prefetch(next + line);
    }
    next += kBytes;
  }

  HWY_INLINE void startBlock() {
#pragma GCC unroll 16
    for (std::size_t token = 0; token < kChains * kTokens; ++token) {
      Sums<kType> start{};
      if constexpr (hasStarts(kType)) {
        start = broadcast<Ints>(tokenStarts_ + token);
      }
      sums_[token][0] = sums_[token][1] = start;
    }
  }

  HWY_INLINE void take(const Pair& weights) {
#pragma GCC unroll 16
    for (std::size_t token = 0; token < kTokens; ++token) {
      const auto operands = broadcast<Words>(operands_ + token * kRowBytes<kType>);
      sums_[token][0] = accumulate(As<kType>(), weights[0], operands, sums_[token][0]);
      sums_[token][1] = accumulate(As<kType>(), weights[1], operands, sums_[token][1]);
    }
    if constexpr (kChains == 2) {
      std::swap(sums_[0][0], sums_[1][0]);
      std::swap(sums_[0][1], sums_[1][1]);
    }
    operands_ += sizeof(std::uint32_t);
  }

  HWY_INLINE void endBlock() {
    if constexpr (kTokens > 1) {
      // Hiding the address keeps g++ from copying all the totals to the stack ahead of the loops.
      asm volatile("" : "+r"(totals_));
    }
    const std::array<Floats, 2> factors{(*factors_)[0], (*factors_)[1]};
#pragma GCC unroll 16
    for (std::size_t token = 0; token < kTokens; ++token) {
      float* totals = totals_ + token * kGroup;
      const float factor = tokenFactors_[token];
      addScaled(sumsOf(token, 0), &factor, factors[0], totals);
      addScaled(sumsOf(token, 1), &factor, factors[1], totals + kLanes);
    }
    ++factors_;
    tokenFactors_ += blockStride_;
    tokenStarts_ += hasStarts(kType) ? blockStride_ : 0;
  }

private:
  /// A lone token's multiply-adds would wait for each other, so they take turns in two chains.
  static constexpr std::size_t kChains = kTokens == 1 && !isInteger(kType) ? 2 : 1;

  HWY_INLINE Floats sumsOf(std::size_t token, std::size_t half) const {
    if constexpr (kChains == 2) {
      return sums_[0][half] + sums_[1][half];
    } else if constexpr (kType == OperandType::Int4) {
      return toFloats(addHalves(As<kType>(), sums_[token][half]));
    } else {
      return toFloats(sums_[token][half]);
    }
  }

  const std::byte* operands_;
  const float* tokenFactors_;
  const std::int32_t* tokenStarts_;
  std::size_t blockStride_;
  const std::array<Floats, 2>* factors_;
  float* totals_;
  std::array<std::array<Sums<kType>, 2>, kChains * kTokens> sums_{};
};

/// The most tokens of a first tile. Levels are cheap to decode, so for them larger ones would only
/// lengthen the build.
template <class Decoder>
constexpr std::size_t kFirstTokens =
    Decoder::kLayout == WeightLayout::ByteCodes ? kRegisterTokens : 4;

/// Passes decoded weights on to a tile, and may keep them for further tiles.
template <class OwnTile, bool kKeeps>
struct Keeper {
  HWY_INLINE void take(const Pair& weights) {
    if constexpr (kKeeps) {
      (*next)[0] = weights[0];
      (*next++)[1] = weights[1];
    }
    tile.take(weights);
  }

  OwnTile tile;
  Pair* next;
};

/// The first tile decodes between its multiplications.
template <OperandType kType, class Decoder, std::size_t kTokens>
void tileFromBytes(Panel& panel) {
  const GroupProduct& group = *panel.group;
  const std::size_t quads = group.depth / kQuad;
  const std::size_t blockQuads = group.blockLength / kQuad;
  const std::size_t prefetchStride = panel.prefetchStride;
  const std::uint8_t* bytes = panel.weights;
  const std::uint8_t* upcoming = panel.upcoming;
  Decoder decoder(*group.code);
  // No tile follows one so small. Asking at run time would cost more than the stores.
  constexpr bool kKeeps = 2 * kTokens >= kFirstTokens<Decoder>;
  Keeper<Tile<kType, kTokens>, kKeeps> keeper{{panel, 0}, panel.steps.data()};
  for (std::size_t quad = 0; quad < quads; quad += blockQuads) {
    decoder.moveTo(group, panel.output, quad);
    keeper.tile.startBlock();
    const std::uint8_t* end = bytes + std::min(blockQuads, quads - quad) * kQuadBytes<Decoder>;
    do {
#pragma GCC unroll 2
      for (std::size_t line = 0; line < kQuadBytes<Decoder>; line += kCacheLine) {
        __builtin_prefetch(upcoming + line);
      }
      upcoming += prefetchStride;
      decoder.decode(bytes, keeper);
      bytes += kQuadBytes<Decoder>;
    } while (bytes != end);
    keeper.tile.endBlock();
  }
  panel.upcoming = upcoming;
}

template <OperandType kType, std::size_t kTokens>
void tileFromCache(Panel& panel, std::size_t first) {
  const GroupProduct& group = *panel.group;
  const std::size_t blockSteps = group.blockLength / kTerms<kType>;
  const std::size_t prefetchStride = panel.prefetchStride;
  const std::uint8_t* upcoming = panel.upcoming;
  const Pair* steps = panel.steps.data();
  const Pair* last = steps + group.depth / kTerms<kType>;
  Tile<kType, kTokens> tile(panel, first);
  // Prefetching this tile's totals and the next tile's tokens saves about 5% at 512 tokens.
  tile.prefetchTotals();
  const std::byte* nextTokens = group.tokens + (first + kTokens) * kRowBytes<kType>;
  do {
    tile.startBlock();
    const Pair* end = steps + std::min<std::size_t>(blockSteps, last - steps);
    do {
      __builtin_prefetch(upcoming, 0, 2);
      upcoming += prefetchStride;
      tile.prefetchTokens(nextTokens);
#pragma GCC unroll 4
      for (std::size_t step = 0; step < kQuadSteps<kType>; ++step, ++steps) {
        tile.take({(*steps)[0], (*steps)[1]});
      }
    } while (steps != end);
    tile.endBlock();
  } while (steps != last);
  panel.upcoming = upcoming;
}

template <OperandType kType, class Decoder, std::size_t... kIndex>
constexpr auto tilesFromBytes(std::index_sequence<kIndex...> /*indices*/) {
  return std::array{&tileFromBytes<kType, Decoder, kIndex + 1>...};
}

template <OperandType kType, std::size_t... kIndex>
constexpr auto tilesFromCache(std::index_sequence<kIndex...> /*indices*/) {
  return std::array{&tileFromCache<kType, kIndex + 1>...};
}

/// Multiplies a panel by all tokens. The first tile decodes the weights in registers, and further
/// tiles stream past what it left in the first-level cache.
template <OperandType kType>
struct VectorLoop {
  template <class Decoder>
  static void run(const GroupProduct& group, std::size_t index) {
    constexpr std::size_t kFirst = kFirstTokens<Decoder>;
    static constexpr auto kFromBytes =
        tilesFromBytes<kType, Decoder>(std::make_index_sequence<kFirst>());
    static constexpr auto kFromCache =
        tilesFromCache<kType>(std::make_index_sequence<kTileTokens>());

    const std::size_t tiles =
        divideRoundingUp(group.tokenCount + kTileTokens - kFirst, kTileTokens);
    Panel panel;  // NOLINT(*-member-init): clearing the steps would take longer than a lone token.
    panel.group = &group;
    panel.output = index * kPanelWidth;
    panel.weights = group.weights + index * group.panelBytes;
    panel.upcoming = panel.weights + kLookAhead;
    panel.prefetchStride = divideRoundingUp(kQuadBytes<Decoder>, tiles);
    decodeFactors(group, panel.output, panel.factors);
    // Tiles get nearly equal sizes, since a small last one would leave the multipliers waiting.
    std::size_t first = std::min(group.tokenCount / tiles, kFirst);
    kFromBytes[first - 1](panel);
    for (std::size_t left = tiles - 1; left > 0; --left) {
      const std::size_t size = (group.tokenCount - first) / left;
      kFromCache[size - 1](panel, first);
      first += size;
    }
  }
};

template <OperandType kType>
void multiplyGroup(const GroupProduct& group) {
  for (std::size_t panel = 0; panel < group.panels; ++panel) {
    withDecoder<kType, VectorLoop<kType>>(group, panel);
  }
}

template <OperandType kType>
double spin(std::size_t rounds) {
  // This is volatile so that the compiler can neither precompute the sums nor drop them.
  volatile std::uint32_t opaque = bitsOf(1.0F);
  std::array<Sums<kType>, 2 * kTileTokens> sums;
#pragma GCC unroll 32
  for (Sums<kType>& sum : sums) {
    sum = bitCast<Sums<kType>>(Words{} + opaque);
  }
  const Words operands = Words{} + opaque;
  for (std::size_t round = 0; round < rounds; ++round) {
#pragma GCC unroll 32
    for (Sums<kType>& sum : sums) {
      sum = accumulate(As<kType>(), operands, operands, sum);
    }
  }
#pragma GCC unroll 32
  for (const Sums<kType>& sum : sums) {
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      opaque = bitCast<Words>(sum)[lane];
    }
  }
  return static_cast<double>(rounds * sums.size() * kLanes * kTerms<kType> * 2);
}

template <OperandType kType>
constexpr ProductKernels kIntegerProduct{
    .instructions = kType == OperandType::Int16 ? "INT16 dot products" : "INT8 dot products",
    .operands = kType,
    .products = kType == OperandType::Int4 ? Products::Int4 : Products::Int8,
    .lanes = kLanes,
    .tileTokens = kTileTokens,
    .multiplyGroup = multiplyGroup<kType>,
    .spin = spin<kType>};
