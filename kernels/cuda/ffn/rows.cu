#include "kernels/cuda/ffn/lane_codes.h"
#include "kernels/cuda/ffn/row_steps.h"

namespace taper::gpu {
namespace {

template <class Element>
TAPER_DEVICE Floats4 finishedFour(const Rows<Element>& rows, unsigned token, unsigned first) {
  const auto partOf = [&](unsigned part) {
    const std::size_t start = (std::size_t{part} * rows.tokens + token) * rows.width;
    return loadFour(rows.parts, start + first, start + rows.width);
  };
  Floats4 values = partOf(0);
  for (unsigned part = 1; part < rows.partCount; ++part) {
    addFour(values, partOf(part));
  }
  const auto multiplyBy = [&values](const Floats4& factors) {
    TAPER_UNROLL
    for (unsigned i = 0; i < 4; ++i) {
      values[i] *= factors[i];
    }
  };
  if (!rows.tokenFactors.empty()) {
    const float factor = rows.tokenFactors[token];
    multiplyBy({factor, factor, factor, factor});
  }
  if (!rows.outputFactors.empty()) {
    multiplyBy(loadFour(rows.outputFactors, first, rows.width));
  }
  if (!rows.bias.empty()) {
    addFour(values, loadFour(rows.bias, first, rows.width));
  }
  return values;
}

template <class Element>
TAPER_DEVICE HiddenFour fourOf(const RowValues<Element>& values, unsigned token, unsigned first) {
  const Floats4 own = finishedFour(values.rows, token, first);
  if (!values.hidden) {
    return {own};
  }
  const Floats4 gate = values.step.gated ? finishedFour(values.gate, token, first) : Floats4{};
  return hiddenFour(values.step, gate, own, first, values.rows.width);
}

/// Calls `visit(four, token, first)` so that each warp holds one chunk of one token.
template <class Kernel, class Element, class Visit>
TAPER_DEVICE void forEachFour(const RowValues<Element>& values, const Visit& visit) {
  const std::size_t foursPerToken = values.rows.foursPerToken();
  unsigned skipped = 0;
  forEachIndex<Kernel>(values.rows.fours(), [&](std::size_t index) {
    const auto token = static_cast<unsigned>(index / foursPerToken);
    const auto first = static_cast<unsigned>(4 * (index - token * foursPerToken));
    const HiddenFour four = fourOf(values, token, first);
    skipped += four.skipped;
    visit(four.values, token, first);
  });
  countSkipped(values.step, skipped);
}

template <bool kNibbles, class Operand>
TAPER_DEVICE void unpackAll(const UnpackWeights<Operand>& kernel) {
  const Weights& weights = kernel.weights;
  using Part = Vector<Operand, sizeof(Words4) / sizeof(Operand)>;
  constexpr unsigned kPartSize = sizeof(Part) / sizeof(Operand);
  const unsigned steps = weights.chunks * kChunkSteps;
  const auto unpack = [&](std::size_t index, const Words4& lane) {
    const auto tile = static_cast<unsigned>(index / kLanes / steps);
    const auto step = static_cast<unsigned>(index / kLanes - std::size_t{tile} * steps);
    TAPER_UNROLL
    for (unsigned first = 0; first < 2 * kLaneInputs; first += kPartSize) {
      const unsigned row = tile * kTileRows + laneIndex() / 4 + first / kLaneInputs * 8;
      const unsigned input = step * kStep + laneIndex() % 4 * kLaneInputs + first % kLaneInputs;
      const float factor = kernel.folded ? weights.factors[weights.factorIndex(row, step)] : 1;
      Part part;
      TAPER_UNROLL
      for (unsigned i = 0; i < kPartSize; ++i) {
        const unsigned four = (first + i) / 4;
        const unsigned code = codesOfFour<kNibbles>(lane, four) >> 8 * (i % 4) & 0xFF;
        const float inner = kNibbles ? floatFromBf16(scaleOfFour(weights, lane, four)) : 1;
        part[i] = narrowTo<Operand>(widen(weights.table[code]) * inner * factor);
      }
      kernel.operands.template as<Part>()[(std::size_t{row} * steps * kStep + input) / kPartSize] =
          part;
    }
  };
  forEachLoaded<UnpackWeights<Operand>>(
      weights.laneCount(), [&](std::size_t index) { return loadLane<kNibbles>(weights, index); },
      unpack);
}

}  // namespace

TAPER_DEVICE void RaiseTokenMaxima::run() const {
  for (unsigned token = blockIndex().x; token < rows.tokens; token += blockCount()) {
    const std::size_t start = std::size_t{token} * rows.width;
    const float amax = reduceLanes(amaxOfShare<kThreads>(rows.parts, start, start + rows.width),
                                   kLanes, KeepGreater());
    if (laneIndex() == 0) {
      raiseAtomically(maxima[maxima.size == 1 ? 0 : token], amax);
    }
  }
}

template <class Operand>
TAPER_DEVICE void QuantizeTokens<Operand>::run() const {
  forEachFour<QuantizeTokens>(values, [&](const Floats4& four, unsigned token, unsigned first) {
    const float amax = maxima.empty() ? 0 : maxima[maxima.size == 1 ? 0 : token];
    if (rule.hasTwoLevels()) {
      quantizeInTwoLevels(four, amax, rule, tokens, token, first);
    } else {
      quantizeChunk(four, amax, rule, tokens, token, first);
    }
  });
}

template <class Element, class Result>
TAPER_DEVICE void WriteRows<Element, Result>::run() const {
  forEachFour<WriteRows>(values, [&](const Floats4& four, unsigned token, unsigned first) {
    const std::size_t start = std::size_t{token} * values.rows.width;
    storeFour(four, results, start + first, start + values.rows.width);
  });
}

template <class Operand>
TAPER_DEVICE void UnpackWeights<Operand>::run() const {
  weights.nibbles.empty() ? unpackAll<false>(*this) : unpackAll<true>(*this);
}

template const void* entryOf<RaiseTokenMaxima>();
template const void* entryOf<QuantizeTokens<Bf16>>();
template const void* entryOf<QuantizeTokens<float>>();
template const void* entryOf<WriteRows<float, float>>();
template const void* entryOf<WriteRows<float, Bf16>>();
template const void* entryOf<WriteRows<Bf16, Bf16>>();
template const void* entryOf<UnpackWeights<Bf16>>();
template const void* entryOf<UnpackWeights<float>>();

}  // namespace taper::gpu
