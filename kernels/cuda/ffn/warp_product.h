#pragma once

// The inner loop of every product: codes go from memory to registers, are decoded there, and are
// multiplied by tensor cores, or on the plain path by FP32 multiply-adds.

#include "kernels/cuda/ffn/lane_codes.h"
#include "kernels/cuda/ffn/products.h"
#include "kernels/cuda/ffn/row_steps.h"

namespace taper::gpu {

/// Holds each code's value for both sides in shared memory. 32 copies avoid all bank conflicts.
class CodeTable {
public:
  TAPER_DEVICE CodeTable(Span<std::byte> shared, unsigned copies)
      : words_(shared.first(codeTableBytes(copies)).as<std::uint32_t>()),
        ownOffset_((laneIndex() & (copies - 1)) * sizeof(std::uint32_t)),
        copies_(copies) {}

  /// Fills the table for use after the next barrier. The whole thread block must call it.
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

  /// Returns the two BF16 values of the codes in one half of a word.
  TAPER_DEVICE std::uint32_t decodeTwo(std::uint32_t codes, unsigned half, unsigned side) const {
    return joinHalves(lookUp(codes, 2 * half), lookUp(codes, 2 * half + 1), side);
  }

private:
  /// One `dp4a` picks the byte and makes its address; shifts and masks need four instructions.
  TAPER_DEVICE std::uint32_t lookUp(std::uint32_t codes, unsigned byte) const {
    const std::uint32_t stride = copies_ * sizeof(std::uint32_t);
    const std::uint32_t offset = dotBytes(codes, stride << 8 * byte, ownOffset_);
    return words_.as<std::byte>().from(offset).as<std::uint32_t>()[0];
  }

  Span<std::uint32_t> words_;
  std::uint32_t ownOffset_;
  unsigned copies_;
};

struct PairChunk {
  unsigned pair = 0;
  unsigned chunk = 0;
};

/// Accumulates a warp's sums for one pair of weight tiles and `kTiles` tiles of tokens. It loads
/// the next chunk's weights while it multiplies the current chunk.
template <class Operand, unsigned kTiles, bool kNibbles>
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

  /// Multiplies the chunk `at`, and starts loading `next` if there is `more`. `operands` starts at
  /// this chunk of the first tile of tokens, and the next tile follows after `tileStride`.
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
      // Tensor cores truncate their sums, so even under one scale they chain at most a chunk.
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
  /// Loads run this many steps ahead. Many tokens leave few registers, but make each step long.
  static constexpr unsigned kStepsAhead = kTiles <= 2 ? kChunkSteps : 1;

  /// Holds a lane's four sums for each side of the pair, in the layout of `multiplyAdd`.
  using TileSums = std::array<Floats4, 2>;
  using Sums = std::array<TileSums, kTiles>;
  /// Holds where this lane's codes of a chunk start, for each side of the pair. Codes of 4 bits go
  /// by their index, which finds their scales too.
  using ChunkCodes = std::array<std::conditional_t<kNibbles, std::size_t, Span<const Words4>>, 2>;

  TAPER_DEVICE static unsigned rowOf(unsigned sum) { return laneIndex() / 4 + 8 * (sum / 2); }

  /// Returns the first of the two tokens that this lane sums in a tile.
  TAPER_DEVICE unsigned tokenOf(unsigned tile) const {
    return firstToken_ + tile * kTileTokens + 2 * (laneIndex() % 4);
  }

  TAPER_DEVICE ChunkCodes codesOf(PairChunk at) const {
    const auto ofSide = [&](unsigned side) {
      const Weights& weights = pairs_.sides[side];
      const std::size_t index =
          weights.codeIndex(pairs_.tileOf(at.pair, side), at.chunk * kChunkSteps, laneIndex());
      if constexpr (kNibbles) {
        return index;
      } else {
        return weights.codes.from(index);
      }
    };
    return {ofSide(0), ofSide(1)};
  }

  /// Prefetching helps, as a load waits for free registers and the assembler delays it further.
  TAPER_DEVICE void prefetchChunk(const ChunkCodes& codes) const {
    TAPER_UNROLL
    for (unsigned side = 0; side < 2; ++side) {
      if constexpr (kNibbles) {
        const auto all = pairs_.sides[side].nibbles.template as<Words4>();
        prefetch(all[(codes[side] + 3 * laneIndex()) / 2]);
      } else {
        prefetch(codes[side][laneIndex()]);
        prefetch(codes[side][2 * kLanes + laneIndex()]);
      }
    }
  }

  TAPER_DEVICE void load(const ChunkCodes& codes, unsigned step) {
    TAPER_UNROLL
    for (unsigned side = 0; side < 2; ++side) {
      if constexpr (kNibbles) {
        codes_[step % kStepsAhead][side] =
            loadLane<true>(pairs_.sides[side], codes[side] + step * kLanes);
      } else {
        codes_[step % kStepsAhead][side] = loadOnce(codes[side][step * kLanes]);
      }
    }
  }

  /// Decodes a step into A operands of `multiplyAdd`, by side, then by half of a lane's inputs.
  TAPER_DEVICE std::array<Words4, 4> decode(unsigned step) const {
    std::array<Words4, 4> weights;
    TAPER_UNROLL
    for (unsigned part = 0; part < 4; ++part) {
      const unsigned side = part / 2;
      TAPER_UNROLL
      for (unsigned r = 0; r < 4; ++r) {
        const Words4& lane = codes_[step % kStepsAhead][side];
        const unsigned four = part % 2 + 2 * (r % 2);
        weights[part][r] = table_.decodeTwo(codesOfFour<kNibbles>(lane, four), r / 2, side);
        if constexpr (kNibbles) {
          weights[part][r] = multiplyHalves(weights[part][r],
                                            scaleOfFour(pairs_.sides[side], lane, four) * 0x10001);
        }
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

  /// On the FP32 path, each lane multiplies 8 inputs per token, and four lanes add up each row.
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

  /// Returns this lane's partial dot products with one token, ordered by side and then by row.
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

  /// Multiplies `sums`, which end at `step`, by their factors, and moves them into the totals.
  TAPER_DEVICE void applyFactors(Sums& sums, unsigned pair, unsigned step) {
    Floats4 ofRows;  // These are the rows' factors, ordered by side and then by row.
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
  std::array<std::array<Words4, 2>, kStepsAhead> codes_{};  ///< Loaded codes, by step and side.
  Sums totals_{};
};

}  // namespace taper::gpu
