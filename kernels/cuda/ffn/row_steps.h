#pragma once

// Each function here has one thread work on four consecutive activations, from a multiple of 4.

#include "kernels/cuda/ffn/rows.h"
#include "kernels/cuda/simt/simt.h"
#include "kernels/scaling/element_scale.h"

namespace taper::gpu {

/// Loads the elements `first` to `first + 3`, with zeros from `end` on.
template <class Element>
TAPER_DEVICE Floats4 loadFour(Span<const Element> elements, std::size_t first, std::size_t end) {
  Vector<Element, 4> stored{};
  if (first % 4 == 0 && first + 4 <= end) {
    stored = elements.template as<Vector<Element, 4>>()[first / 4];
  } else {
    TAPER_UNROLL
    for (unsigned i = 0; i < 4; ++i) {
      stored[i] = first + i < end ? elements[first + i] : Element{};
    }
  }
  return {widen(stored[0]), widen(stored[1]), widen(stored[2]), widen(stored[3])};
}

template <class Element>
TAPER_DEVICE void storeFour(const Floats4& values, Span<Element> elements, std::size_t first,
                            std::size_t end) {
  const Vector<Element, 4> stored{narrowTo<Element>(values[0]), narrowTo<Element>(values[1]),
                                  narrowTo<Element>(values[2]), narrowTo<Element>(values[3])};
  if (first % 4 == 0 && first + 4 <= end) {
    elements.template as<Vector<Element, 4>>()[first / 4] = stored;
    return;
  }
  TAPER_UNROLL
  for (unsigned i = 0; i < 4; ++i) {
    if (first + i < end) {
      elements[first + i] = stored[i];
    }
  }
}

TAPER_DEVICE void addFour(Floats4& totals, const Floats4& values) {
  TAPER_UNROLL
  for (unsigned i = 0; i < 4; ++i) {
    totals[i] += values[i];
  }
}

TAPER_DEVICE float amaxOfFour(const Floats4& values) {
  return std::max(std::max(finiteMagnitude(values[0]), finiteMagnitude(values[1])),
                  std::max(finiteMagnitude(values[2]), finiteMagnitude(values[3])));
}

struct KeepGreater {
  TAPER_DEVICE void operator()(float& greatest, float value) const {
    greatest = std::max(greatest, value);
  }
};

/// Returns the amax of this thread's share of the values `begin` to `end` in a block of `kThreads`.
template <unsigned kThreads>
TAPER_DEVICE float amaxOfShare(Span<const float> values, std::size_t begin, std::size_t end) {
  float amax = 0;
  for (std::size_t first = begin + 4 * threadIndex(); first < end;
       first += 4 * kLoadsAtOnce * kThreads) {
    std::array<Floats4, kLoadsAtOnce> loaded;
    TAPER_UNROLL
    for (unsigned i = 0; i < kLoadsAtOnce; ++i) {
      loaded[i] = loadFour(values, first + 4 * i * kThreads, end);
    }
    TAPER_UNROLL
    for (unsigned i = 0; i < kLoadsAtOnce; ++i) {
      amax = std::max(amax, amaxOfFour(loaded[i]));
    }
  }
  return amax;
}

struct HiddenFour {
  Floats4 values{};
  unsigned skipped = 0;
};

/// Activates the four hidden units from `first` on. Those from `width` on come out as zeros.
TAPER_DEVICE HiddenFour hiddenFour(const HiddenStep& step, const Floats4& gate, const Floats4& up,
                                   unsigned first, unsigned width) {
  HiddenFour hidden;
  TAPER_UNROLL
  for (unsigned i = 0; i < 4; ++i) {
    const float activated = activate(step.activation, step.gated ? gate[i] : up[i]);
    const float value = step.gated ? activated * up[i] : activated;
    const bool small = std::fabs(value) <= step.skipUpTo;
    hidden.values[i] = small || first + i >= width ? 0 : value;
    hidden.skipped += small && first + i < width ? 1 : 0;
  }
  return hidden;
}

/// Adds each lane's count of skipped values to the total. The whole warp must call it.
TAPER_DEVICE void countSkipped(const HiddenStep& step, unsigned own) {
  if (step.skipUpTo >= 0) {
    own = reduceLanes(own, kLanes, [](unsigned& total, unsigned part) { total += part; });
    if (laneIndex() == 0) {
      addAtomically(step.skipped[0], std::uint64_t{own});
    }
  }
}

/// Rounds four values after `scaled` has scaled each, and stores them times `inner`, which must be
/// exact. `factor` is that of their block. Padding must be zero, and stays zero.
template <class Operand, class Scale>
TAPER_DEVICE void storeRounded(const Floats4& values, const Scale& scaled, float inner,
                               float factor, const TokenRule& rule, const Tokens<Operand>& tokens,
                               unsigned token, unsigned first) {
  Vector<Operand, 4> operands;
  TAPER_UNROLL
  for (unsigned i = 0; i < 4; ++i) {
    const Origin origin{values[i], std::size_t{token} * tokens.width + first + i};
    const float rounded =
        static_cast<float>(rule.codec.round(scaled(values[i]), origin).value) * inner;
    operands[i] = narrowTo<Operand>(tokens.folded ? rounded * factor : rounded);
  }
  tokens.operands.template as<Vector<Operand, 4>>()[tokens.indexOf(token, first) / 4] = operands;
  if ((first & (rule.blockLength - 1)) == 0) {
    tokens.factors[tokens.factorIndex(token, first / kStep)] = factor;
  }
}

/// Quantizes four values. `amax` is that of all the values that share their scale.
template <class Operand>
TAPER_DEVICE void quantizeFour(const Floats4& values, float amax, const TokenRule& rule,
                               const Tokens<Operand>& tokens, unsigned token, unsigned first) {
  const float scale = rule.scale.scaleOf(amax);
  const auto scaled = [scale](float value) { return applyScale(value, scale); };
  storeRounded(values, scaled, 1, 1 / scale, rule, tokens, token, first);
}

/// Does the work of `quantizeChunk` for NVFP4 and HiF4, whose inner scales go into the operands.
template <class Operand>
TAPER_DEVICE void quantizeInTwoLevels(const Floats4& values, float tokenAmax, const TokenRule& rule,
                                      const Tokens<Operand>& tokens, unsigned token,
                                      unsigned first) {
  const float own = amaxOfFour(values);
  ElementScale scale;
  float factor = 0;
  if (rule.kind == ScaleKind::Nv) {
    const bool byBlocks = rule.scope == ActivationRule::Scope::Block;
    const float global =
        rule.scale.scaleOf(byBlocks ? reduceLanes(own, kLanes, KeepGreater()) : tokenAmax);
    const float amax = reduceLanes(own, kShortestBlock / 4, KeepGreater());
    scale = ElementScale::of(ScaleKind::Nv, nvWord(amax, global), global, 0);
    factor = 1 / global;
  } else {
    // In this order of the block's groups, the lane's own comes first and its partner second.
    std::array<float, kHif4Groups> maxima;
    TAPER_UNROLL
    for (unsigned group = 0; group < kHif4Groups; ++group) {
      maxima[group] = shuffleXor(own, group);
    }
    const std::uint32_t word = hif4Word(maxima);
    scale = {ScaleKind::Hif4, hif4Scale(word, 0), hif4Doubling(word, 0)};
    factor = hif4Base(word);
  }
  const auto scaled = [&scale](float value) { return keepFinite(value, scale.scale(value)); };
  storeRounded(values, scaled, scale.second, factor, rule, tokens, token, first);
}

/// A whole warp calls this to quantize a chunk of a token. Block scaling ignores `tokenAmax`.
template <class Operand>
TAPER_DEVICE void quantizeChunk(const Floats4& values, float tokenAmax, const TokenRule& rule,
                                const Tokens<Operand>& tokens, unsigned token, unsigned first) {
  const float amax = rule.scope == ActivationRule::Scope::Block
                         ? reduceLanes(amaxOfFour(values), rule.blockLength / 4, KeepGreater())
                         : tokenAmax;
  quantizeFour(values, amax, rule, tokens, token, first);
}

}  // namespace taper::gpu
