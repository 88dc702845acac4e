#include "kernels/base/index_range.h"
#include "kernels/cuda/ffn/warp_product.h"

namespace taper::gpu {
namespace {

/// Computes a thread block's share of a product: some pairs of tiles, whose chunks its warps divide
/// evenly. Warp w leaves its sums for pair p in slot p + w, which no other warp and pair use.
template <class Operand, unsigned kTiles, bool kNibbles>
class BlockProduct {
public:
  using Kernel = FusedBlock<Operand, kTiles, kNibbles>;

  /// Starts loading weights at once, so that memory is busy while the tokens are made ready.
  TAPER_DEVICE BlockProduct(const typename Kernel::Stage& stage, const CodeTable& table,
                            Span<float> slots)
      : pairs_(stage.pairs),
        tokens_(stage.tokens),
        slots_(slots),
        firstPair_(std::min(blockIndex().x * stage.pairsPerBlock, pairs_.count())),
        pairCount_(std::min(stage.pairsPerBlock, pairs_.count() - firstPair_)),
        product_(pairs_, tokens_, table, 0) {
    if (beginOf(warpIndex()) < beginOf(warpIndex() + 1)) {
      product_.start(firstOfWarp());
    }
  }

  /// Multiplies this warp's chunks into its slots, and then waits at a block barrier.
  TAPER_DEVICE void multiply() {
    PairChunk at = firstOfWarp();
    for (unsigned left = beginOf(warpIndex() + 1) - beginOf(warpIndex()); left > 0; --left) {
      const bool endsPair = at.chunk + 1 == pairs_.chunks();
      const PairChunk next =
          endsPair ? PairChunk{at.pair + 1, 0} : PairChunk{at.pair, at.chunk + 1};
      product_.add(at, tokens_.operands.from(std::size_t{at.chunk} * kTileChunk),
                   std::size_t{pairs_.chunks()} * kTileChunk, left > 1, next);
      if (endsPair || left == 1) {
        product_.drain([&](unsigned side, unsigned row, unsigned token, float sum) {
          slots_[slotIndex(at.pair - firstPair_, warpIndex(), token) + side * kTileRows + row] =
              sum;
        });
      }
      at = next;
    }
    syncBlock();
  }

  /// Calls `visit(token, first, exists)` for each four of the block's outputs. Whole warps take
  /// part, and four neighbouring lanes hold one tile.
  template <class Visit>
  TAPER_DEVICE void forEachFour(const Visit& visit) const {
    const unsigned fours = pairCount_ * pairs_.outputsPerPair() / 4;
    for (unsigned index = threadIndex(); index < roundUp(fours * tokens_.count, kLanes);
         index += Kernel::kThreads) {
      visit(index / fours, firstPair_ * pairs_.outputsPerPair() + 4 * (index % fours),
            index < fours * tokens_.count);
    }
  }

  /// Returns four outputs with their bias added. `matrix` is 0, or 1 for the second of two.
  TAPER_DEVICE Floats4 sumsOf(unsigned token, unsigned first, unsigned matrix) const {
    const unsigned pair = first / pairs_.outputsPerPair() - firstPair_;
    const unsigned offset = first % pairs_.outputsPerPair() + matrix * kTileRows;
    Floats4 sums = pairs_.sides[matrix].bias.template as<Floats4>()[first / 4];
    for (unsigned warp = 0; warp < Kernel::kWarps; ++warp) {
      if (std::max(beginOf(warp), pair * pairs_.chunks()) <
          std::min(beginOf(warp + 1), (pair + 1) * pairs_.chunks())) {
        addFour(sums, slots_.as<Floats4>()[(slotIndex(pair, warp, token) + offset) / 4]);
      }
    }
    return sums;
  }

private:
  /// Returns the index of a warp's first chunk among the block's chunks, counted pair by pair.
  TAPER_DEVICE unsigned beginOf(unsigned warp) const {
    return warp * pairCount_ * pairs_.chunks() / Kernel::kWarps;
  }

  TAPER_DEVICE PairChunk firstOfWarp() const {
    const unsigned begin = beginOf(warpIndex());
    return {firstPair_ + begin / pairs_.chunks(), begin % pairs_.chunks()};
  }

  TAPER_DEVICE unsigned slotIndex(unsigned pair, unsigned warp, unsigned token) const {
    return ((pair + warp) * tokens_.count + token) * 2 * kTileRows;
  }

  const WeightPairs& pairs_;
  const Tokens<Operand>& tokens_;
  Span<float> slots_;
  unsigned firstPair_;
  unsigned pairCount_;
  WarpProduct<Operand, kTiles, kNibbles> product_;
};

/// Quantizes the input with one thread block per token. With a per-tensor scale, each block finds
/// the amax for itself, to save a grid barrier.
template <class Operand, unsigned kTiles, bool kNibbles>
TAPER_DEVICE void quantizeInput(const FusedBlock<Operand, kTiles, kNibbles>& kernel,
                                Span<float> scratch) {
  using Kernel = FusedBlock<Operand, kTiles, kNibbles>;
  const TokenRule& rule = kernel.up.rule;
  const Tokens<Operand>& tokens = kernel.up.tokens;
  for (unsigned token = blockIndex().x; token < tokens.count; token += blockCount()) {
    const std::size_t begin = std::size_t{token} * tokens.width;
    const std::size_t end = begin + tokens.width;
    float amax = 0;
    if (rule.needsWholeTokens()) {
      const bool ofAll = rule.scope == ActivationRule::Scope::Tensor;
      amax = reduceBlock(amaxOfShare<Kernel::kThreads>(kernel.input, ofAll ? 0 : begin,
                                                       ofAll ? kernel.input.size : end),
                         scratch.from(token * Kernel::kWarps).first(Kernel::kWarps), KeepGreater());
    }
    for (unsigned first = 4 * threadIndex(); first < tokens.chunks * kChunkInputs;
         first += 4 * Kernel::kThreads) {
      quantizeChunk(loadFour(kernel.input, begin + first, end), amax, rule, tokens, token, first);
    }
  }
}

/// Values that share a scale may lie in several thread blocks, so the blocks first exchange their
/// tiles' maxima. Computing the hidden values twice takes less room than keeping them.
template <class Operand, unsigned kTiles, bool kNibbles>
TAPER_DEVICE void quantizeHidden(const FusedBlock<Operand, kTiles, kNibbles>& kernel,
                                 const BlockProduct<Operand, kTiles, kNibbles>& up) {
  const TokenRule& rule = kernel.down.rule;
  const Tokens<Operand>& tokens = kernel.down.tokens;
  const auto hiddenAt = [&](unsigned token, unsigned first) {
    const Floats4 sums = up.sumsOf(token, first, 0);
    return hiddenFour(kernel.step, sums, kernel.step.gated ? up.sumsOf(token, first, 1) : sums,
                      first, tokens.width);
  };
  const auto maximumAt = [&](unsigned token, unsigned unit) -> float& {
    return kernel
        .hiddenMaxima[(std::size_t{token} * tokens.chunks * kChunkInputs + unit) / kTileRows];
  };

  const bool byBlocks = rule.scope == ActivationRule::Scope::Block;
  if (byBlocks) {
    up.forEachFour([&](unsigned token, unsigned first, bool exists) {
      const float own = exists ? amaxOfFour(hiddenAt(token, first).values) : 0;
      const float amax = reduceLanes(own, kTileRows / 4, KeepGreater());
      if (exists && first % kTileRows == 0) {
        maximumAt(token, first) = amax;
      }
    });
    syncGrid();
  }

  unsigned skipped = 0;
  up.forEachFour([&](unsigned token, unsigned first, bool exists) {
    if (!exists) {
      return;
    }
    float amax = 0;
    for (unsigned unit = 0; byBlocks && unit < rule.blockLength; unit += kTileRows) {
      amax = std::max(amax, maximumAt(token, (first & ~(rule.blockLength - 1)) + unit));
    }
    const HiddenFour hidden = hiddenAt(token, first);
    skipped += hidden.skipped;
    quantizeFour(hidden.values, amax, rule, tokens, token, first);
  });
  countSkipped(kernel.step, skipped);
}

template <class Operand, unsigned kTiles, bool kNibbles>
TAPER_DEVICE void runFused(const FusedBlock<Operand, kTiles, kNibbles>& kernel) {
  constexpr unsigned kThreads = FusedBlock<Operand, kTiles, kNibbles>::kThreads;
  const Span<std::byte> shared = sharedMemory(kernel.sharedBytes());
  const CodeTable table(shared, kernel.tableCopies);
  const Span<float> slots = shared.from(codeTableBytes(kernel.tableCopies)).template as<float>();

  BlockProduct<Operand, kTiles, kNibbles> up(kernel.up, table, slots);
  quantizeInput(kernel, slots);
  table.fill<kThreads>(kernel.up.pairs);
  syncGrid();
  up.multiply();

  BlockProduct<Operand, kTiles, kNibbles> down(kernel.down, table, slots);
  table.fill<kThreads>(kernel.down.pairs);
  quantizeHidden(kernel, up);
  syncGrid();
  down.multiply();

  const std::size_t width = kernel.down.pairs.sides[0].outputs;
  down.forEachFour([&](unsigned token, unsigned first, bool exists) {
    if (exists) {
      storeFour(down.sumsOf(token, first, 0), kernel.output, token * width + first,
                (token + 1) * width);
    }
  });
}

}  // namespace

template <class Operand, unsigned kTiles, bool kNibbles>
TAPER_DEVICE void FusedBlock<Operand, kTiles, kNibbles>::run() const {
  if constexpr (kHasTensorCores || !kOnTensorCores<Operand>) {
    runFused(*this);
  } else {
    trap();
  }
}

template const void* entryOf<FusedBlock<Bf16, 1>>();
template const void* entryOf<FusedBlock<Bf16, 1, true>>();
template const void* entryOf<FusedBlock<Bf16, 2>>();
template const void* entryOf<FusedBlock<Bf16, 2, true>>();
template const void* entryOf<FusedBlock<float, 2>>();
template const void* entryOf<FusedBlock<float, 2, true>>();

}  // namespace taper::gpu
