#pragma once

// The inner loop of every product: codes go from memory to registers, are decoded there, and are
// multiplied by tensor cores, or on the plain path by FP32 multiply-adds.

#include "kernels/cuda/ffn/products.h"
#include "kernels/cuda/ffn/row_steps.h"

namespace taper::gpu {

/// Both sides' values of each code, in shared memory. With 32 copies, no two lanes share a bank.
class CodeTable {
public:
  TAPER_DEVICE CodeTable(Span<std::byte> shared, unsigned copies)
      : words_(shared.first(codeTableBytes(copies)).as<std::uint32_t>()),
        ownOffset_((laneIndex() & (copies - 1)) * sizeof(std::uint32_t)),
        copies_(copies) {}

  /// By a whole block. It can be used after the next barrier.
  template <unsigned kThreads>
  TAPER_DEVICE void fill(const WeightPairs& pairs) const {
    for (unsigned code = threadIndex(); code < 256; code += kThreads) {
      const std::uint32_t both =
          pairs.sides[0].table[code] | std::uint32_t{pairs.sides[1].table[code]} << 16;
      for (unsigned copy = 0; copy < copies_; ++copy) {
        words_[code * copies_ + ((copy + code) & (copies_ - 1))] = both;
      }
    }
  }

  /// Two BF16 values, from the codes in one half of a word.
  TAPER_DEVICE std::uint32_t decodeTwo(std::uint32_t codes, unsigned half, unsigned side) const {
    return joinHalves(lookUp(codes, 2 * half), lookUp(codes, 2 * half + 1), side);
  }

private:
  /// One instruction picks the byte and makes its address, where shifts and masks took four.
  TAPER_DEVICE std::uint32_t lookUp(std::uint32_t codes, unsigned byte) const {
    const std::uint32_t stride = copies_ * sizeof(std::uint32_t);
    const std::uint32_t offset = dotBytes(codes, stride << 8 * byte, ownOffset_);
    return words_.as<std::byte>().from(offset).as<std::uint32_t>()[0];
  }

  Span<std::uint32_t> words_;
  std::uint32_t ownOffset_;
  unsigned copies_;
};

/// One chunk of one pair of tiles.
struct PairChunk {
  unsigned pair = 0;
  unsigned chunk = 0;
};

/// A warp's sums for one pair of tiles and `kTiles` tiles of tokens. The weights of the next chunk
/// are on their way while this one is multiplied.
template <class Operand, unsigned kTiles>
class WarpProduct {
public:
  TAPER_DEVICE WarpProduct(const WeightPairs& pairs, const Tokens<Operand>& tokens,
                           const CodeTable& table, unsigned firstToken)
      : pairs_(pairs), tokens_(tokens), table_(table), firstToken_(firstToken) {}

  /// Starts loading the first chunk. It needs neither the tokens nor the table yet.
  TAPER_DEVICE void start(PairChunk at) {
    const ChunkCodes codes = codesOf(at);
    TAPER_UNROLL
    for (unsigned step = 0; step < kStepsAhead; ++step) {
      load(codes, step);
    }
  }

  /// `operands` starts at this chunk of the first tile of tokens, and the next tile follows after
  /// `tileStride`. Loads `next` if there is `more`.
  TAPER_DEVICE void add(PairChunk at, Span<const Operand> operands, std::size_t tileStride,
                        bool more, PairChunk next) {
    const unsigned shift = std::min(
        std::min(pairs_.sides[0].factorShift, pairs_.sides[1].factorShift), tokens_.factorShift);
    const ChunkCodes nextCodes = codesOf(more ? next : at);
    if (more) {
      prefetchChunk(nextCodes);
    }
    Sums sums{};
    TAPER_UNROLL
    for (unsigned step = 0; step < kChunkSteps; ++step) {
      const std::array<Words4, 4> weights = decode(step);
      if (step + kStepsAhead < kChunkSteps) {
        load(codesOf(at), step + kStepsAhead);
      } else if (more) {
        load(nextCodes, step + kStepsAhead - kChunkSteps);
      }
      TAPER_UNROLL
      for (unsigned tile = 0; tile < kTiles; ++tile) {
        multiply(sums[tile], weights, operands.from(tile * tileStride + step * kTileTokens * kStep),
                 tile);
      }
      // Tensor cores cut their sums off, so even under one scale they chain no more than a chunk.
      if (step == kChunkSteps - 1 || (step + 1) >> shift != step >> shift) {
        applyFactors(sums, at.pair, at.chunk * kChunkSteps + step);
      }
    }
  }

  /// Calls `visit(side, row within the tile, token, sum)` for this lane's sums, and starts anew.
  template <class Visit>
  TAPER_DEVICE void drain(const Visit& visit) {
    TAPER_UNROLL
    for (unsigned tile = 0; tile < kTiles; ++tile) {
      TAPER_UNROLL
      for (unsigned i = 0; i < 8; ++i) {
        if (const unsigned token = tokenOf(tile) + i % 2; token < tokens_.count) {
          visit(i / 4, rowOf(i % 4), token, totals_[tile][i / 4][i % 4]);
        }
      }
    }
    totals_ = {};
  }

private:
  /// How far loads run ahead. Many tokens' sums leave few registers, but then a step takes long.
  static constexpr unsigned kStepsAhead = kTiles <= 2 ? kChunkSteps : 1;

  /// By side, as `multiplyAdd` has them.
  using TileSums = std::array<Floats4, 2>;
  using Sums = std::array<TileSums, kTiles>;
  /// By side, from this lane's first.
  using ChunkCodes = std::array<Span<const Words4>, 2>;

  TAPER_DEVICE static unsigned rowOf(unsigned sum) { return laneIndex() / 4 + 8 * (sum / 2); }

  /// The first of this lane's two.
  TAPER_DEVICE unsigned tokenOf(unsigned tile) const {
    return firstToken_ + tile * kTileTokens + 2 * (laneIndex() % 4);
  }

  TAPER_DEVICE ChunkCodes codesOf(PairChunk at) const {
    const auto ofSide = [&](unsigned side) {
      const Weights& weights = pairs_.sides[side];
      return weights.codes.from(
          weights.codeIndex(pairs_.tileOf(at.pair, side), at.chunk * kChunkSteps, laneIndex()));
    };
    return {ofSide(0), ofSide(1)};
  }

  /// A load cannot start until its registers are free, and the assembler puts it later still.
  TAPER_DEVICE static void prefetchChunk(const ChunkCodes& codes) {
    TAPER_UNROLL
    for (unsigned part = 0; part < 4; ++part) {
      prefetch(codes[part / 2][part % 2 * 2 * kLanes + laneIndex()]);
    }
  }

  TAPER_DEVICE void load(const ChunkCodes& codes, unsigned step) {
    codes_[step % kStepsAhead] = {loadOnce(codes[0][step * kLanes]),
                                  loadOnce(codes[1][step * kLanes])};
  }

  /// By side, then by which four of the lane's inputs: the A operand of one `multiplyAdd`.
  TAPER_DEVICE std::array<Words4, 4> decode(unsigned step) const {
    std::array<Words4, 4> weights;
    TAPER_UNROLL
    for (unsigned part = 0; part < 4; ++part) {
      const unsigned side = part / 2;
      TAPER_UNROLL
      for (unsigned r = 0; r < 4; ++r) {
        weights[part][r] =
            table_.decodeTwo(codes_[step % kStepsAhead][side][part % 2 + 2 * (r % 2)], r / 2, side);
      }
    }
    return weights;
  }

  TAPER_DEVICE void multiply(TileSums& sums, const std::array<Words4, 4>& weights,
                             Span<const Bf16> operands, unsigned /*tile*/) const {
    const Words4 own = operands.as<Words4>()[laneIndex()];
    TAPER_UNROLL
    for (unsigned part = 0; part < 4; ++part) {
      multiplyAdd(sums[part / 2], weights[part], own[2 * (part % 2)], own[2 * (part % 2) + 1]);
    }
  }

  /// Each lane takes its 8 inputs through every token, and the four that share rows add up.
  TAPER_DEVICE void multiply(TileSums& sums, const std::array<Words4, 4>& weights,
                             Span<const float> operands, unsigned tile) const {
    const unsigned first = firstToken_ + tile * kTileTokens;
    TAPER_KEEP_LOOP
    for (unsigned token = 0; token < kTileTokens && first + token < tokens_.count; ++token) {
      const Floats4 dots =
          reduceLanes(dotsOf(weights, operands.from(token * kStep + laneIndex() % 4 * kLaneInputs)),
                      4, [](Floats4& total, const Floats4& part) { addFour(total, part); });
      TAPER_UNROLL
      for (unsigned i = 0; i < 8; ++i) {
        if (first + token == tokenOf(tile) + i % 2) {
          sums[i / 4][i % 4] += dots[i / 2];
        }
      }
    }
  }

  /// By side, then row.
  TAPER_DEVICE static Floats4 dotsOf(const std::array<Words4, 4>& weights, Span<const float> own) {
    Floats4 dots{};
    TAPER_UNROLL
    for (unsigned part = 0; part < 4; ++part) {
      const Floats4 inputs = own.as<Floats4>()[part % 2];
      TAPER_UNROLL
      for (unsigned r = 0; r < 4; ++r) {
        float& dot = dots[part / 2 * 2 + r % 2];
        dot = fmaf(floatFromBits(weights[part][r] << 16), inputs[r / 2 * 2], dot);
        dot = fmaf(floatFromBits(weights[part][r] & 0xFFFF0000), inputs[r / 2 * 2 + 1], dot);
      }
    }
    return dots;
  }

  /// Moves `sums`, whose last step was `step`, into the totals.
  TAPER_DEVICE void applyFactors(Sums& sums, unsigned pair, unsigned step) {
    Floats4 ofRows;  // By side, then row.
    TAPER_UNROLL
    for (unsigned i = 0; i < 4; ++i) {
      const Weights& weights = pairs_.sides[i / 2];
      const unsigned row = pairs_.tileOf(pair, i / 2) * kTileRows + rowOf(2 * (i % 2));
      ofRows[i] = weights.factors[weights.factorIndex(row, step)];
    }
    const auto ofAllTokens =
        tokens_.factors.from(tokens_.factorIndex(tokenOf(0), step)).template as<Vector<float, 2>>();
    TAPER_UNROLL
    for (unsigned tile = 0; tile < kTiles; ++tile) {
      const Vector<float, 2> ofTokens = ofAllTokens[tile * kTileTokens / 2];
      TAPER_UNROLL
      for (unsigned i = 0; i < 8; ++i) {
        float& total = totals_[tile][i / 4][i % 4];
        total = fmaf(sums[tile][i / 4][i % 4] * ofTokens[i % 2], ofRows[i / 2], total);
      }
    }
    sums = {};
  }

  const WeightPairs& pairs_;
  const Tokens<Operand>& tokens_;
  CodeTable table_;
  unsigned firstToken_;
  std::array<std::array<Words4, 2>, kStepsAhead> codes_{};  ///< By step, then side.
  Sums totals_{};
};

}  // namespace taper::gpu
