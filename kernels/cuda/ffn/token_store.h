#pragma once

#include <bit>

#include "kernels/cuda/ffn/rows.h"
#include "kernels/cuda/passes/codec_tables.h"

namespace taper::gpu {

/// Quantizes activations by one rule, and holds them on a GPU.
template <class Operand>
class TokenStore {
public:
  TokenStore(const ActivationRule& rule, std::size_t width, Stream& stream)
      : rule_{codec_.load({*rule.format, rule.rounding}, stream), rule.amaxRule(), rule.scope,
              static_cast<unsigned>(rule.blockLength), rule.format->scaleKind} {
    tokens_.width = width;
    tokens_.chunks = divideRoundingUp(width, kChunkInputs);
    tokens_.factorShift = std::countr_zero(rule.blockLength / kStep);
  }

  const TokenRule& rule() const { return rule_; }
  const Tokens<Operand>& tokens() const { return tokens_; }
  const Buffer<Operand>& operands() const { return operands_; }
  std::size_t bytes() const { return operands_.bytes() + factors_.bytes() + maxima_.bytes(); }

  /// Whether one sum along a whole token is exact: the scale is the same all along it, or can be
  /// multiplied into the operands.
  bool suitsCublas() const {
    const AmaxRule::Kind kind = rule_.scale.kind;
    return !kOnTensorCores<Operand> || !byBlocks() || kind == AmaxRule::Kind::PowerOfTwo ||
           kind == AmaxRule::Kind::Mx;
  }

  /// Makes room for `count` tokens, padded to a multiple of `batch`.
  void prepare(std::size_t count, std::size_t batch, bool forCublas) {
    tokens_.count = count;
    tokens_.paddedCount = roundUp(count, batch);
    tokens_.inRows = forCublas;
    tokens_.folded = forCublas && byBlocks();
    const std::size_t padded = std::size_t{tokens_.paddedCount} * tokens_.chunks * kChunkInputs;
    operands_.prepare(padded);
    factors_.prepare(padded / rule_.blockLength);
    const bool perToken = rule_.scope == ActivationRule::Scope::Token;
    maxima_.prepare(perToken ? count : static_cast<std::size_t>(rule_.needsWholeTokens()));
    tokens_.operands = operands_.span();
    tokens_.factors = factors_.span();
  }

  /// Quantizes `values`, which must be plain rows if the rule needs the amax of whole tokens.
  void quantize(const RowValues<float>& values, Stream& stream) {
    if (rule_.needsWholeTokens()) {
      const RaiseTokenMaxima raise{.rows = values.rows,
                                   .maxima = stream.fill(maxima_, maxima_.size())};
      stream.launchOver(raise, std::size_t{tokens_.count} * RaiseTokenMaxima::kThreads);
    }
    const QuantizeTokens<Operand> kernel{
        .values = values, .rule = rule_, .maxima = maxima_.span(), .tokens = tokens_};
    stream.launchOver(kernel, values.rows.fours());
  }

private:
  bool byBlocks() const { return rule_.scope == ActivationRule::Scope::Block; }

  CodecTables codec_;
  TokenRule rule_;
  Tokens<Operand> tokens_;
  Buffer<Operand> operands_;
  Buffer<float> factors_;
  Buffer<float> maxima_;
};

}  // namespace taper::gpu
