#include "kernels/cuda/ffn/warp_product.h"

namespace taper::gpu {
namespace {

template <class Operand, unsigned kTiles, bool kNibbles>
TAPER_DEVICE void runTiled(const TiledProduct<Operand, kTiles, kNibbles>& kernel) {
  using Kernel = TiledProduct<Operand, kTiles, kNibbles>;
  const Tokens<Operand>& tokens = kernel.tokens;
  const Weights& weights = kernel.pairs.sides[0];
  const unsigned firstToken = blockIndex().x * Kernel::kTokens;
  const unsigned pair = blockIndex().y * (Kernel::kThreads / kLanes) + warpIndex();
  const unsigned part = blockIndex().z;
  const unsigned begin = part * kernel.chunksPerPart;
  const unsigned end = std::min(begin + kernel.chunksPerPart, weights.chunks);
  // A warp past the last row still stages tokens, and takes part in the barriers.
  const bool hasRows = pair < kernel.pairs.count();

  const Span<std::byte> shared = sharedMemory(kernel.sharedBytes());
  const auto stageOf = [&](unsigned chunk) {
    return shared.from(codeTableBytes(kernel.tableCopies) + chunk % 2 * Kernel::kStageBytes)
        .first(Kernel::kStageBytes);
  };
  const auto startStaging = [&](unsigned chunk) {
    constexpr unsigned kPerTile = kTileChunk * sizeof(Operand) / sizeof(Words4);
    static_assert(kTiles * kPerTile % Kernel::kThreads == 0);
    TAPER_UNROLL
    for (unsigned first = 0; first < kTiles * kPerTile; first += Kernel::kThreads) {
      const unsigned index = first + threadIndex();
      const unsigned token = firstToken + index / kPerTile * kTileTokens;
      const Span<Operand> source =
          tokens.operands.from(tokens.indexOf(token, chunk * kChunkInputs));
      startCopy(stageOf(chunk).template as<Words4>()[index],
                source.template as<Words4>()[index % kPerTile]);
    }
  };

  const CodeTable table(shared, kernel.tableCopies);
  WarpProduct<Operand, kTiles, kNibbles> product(kernel.pairs, tokens, table, firstToken);
  if (hasRows) {
    product.start({pair, begin});
  }
  startStaging(begin);
  table.fill<Kernel::kThreads>(kernel.pairs);
  for (unsigned chunk = begin; chunk < end; ++chunk) {
    awaitCopies();
    // After this barrier the chunk has arrived, and the previous chunk's stage can be reused.
    syncBlock();
    const bool more = chunk + 1 < end;
    if (more) {
      startStaging(chunk + 1);
    }
    if (hasRows) {
      product.add({pair, chunk}, stageOf(chunk).template as<Operand>(), kTileChunk, more,
                  {pair, chunk + 1});
    }
  }

  product.drain([&](unsigned side, unsigned row, unsigned token, float sum) {
    const unsigned output = kernel.pairs.tileOf(pair, side) * kTileRows + row;
    if (output < weights.outputs) {
      kernel.parts[(std::size_t{part} * tokens.count + token) * weights.outputs + output] =
          part == 0 ? sum + weights.bias[output] : sum;
    }
  });
}

}  // namespace

template <class Operand, unsigned kTiles, bool kNibbles>
TAPER_DEVICE void TiledProduct<Operand, kTiles, kNibbles>::run() const {
  if constexpr (kHasTensorCores || !kOnTensorCores<Operand>) {
    runTiled(*this);
  } else {
    trap();
  }
}

template const void* entryOf<TiledProduct<Bf16, 2>>();
template const void* entryOf<TiledProduct<Bf16, 2, true>>();
template const void* entryOf<TiledProduct<Bf16, 8>>();
template const void* entryOf<TiledProduct<Bf16, 8, true>>();
template const void* entryOf<TiledProduct<float, 2>>();
template const void* entryOf<TiledProduct<float, 2, true>>();

}  // namespace taper::gpu
