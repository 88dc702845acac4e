#include "kernels/cpu/product/packed_tokens.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "kernels/base/float_bits.h"

namespace taper {
namespace {

template <class Level>
std::array<Level, kDepth> levelsOf(const TokenBlock& block) {
  std::array<Level, kDepth> levels;
  std::ranges::transform(block.elements, levels.begin(), [perUnit = 1 / block.unit](float element) {
    return static_cast<Level>(element * perUnit);
  });
  return levels;
}

/// Returns the word at which a token's sums start: see `OperandType::Int8`.
std::int32_t startOf(std::span<const std::uint32_t> quads, OperandType type) {
  // The bytes are summed with 128 added, in both halves of a word at once.
  std::uint32_t sums = 0;
  for (const std::uint32_t quad : quads) {
    const std::uint32_t raised = quad ^ 0x80808080;
    sums += (raised & 0x00FF00FF) + (raised >> 8 & 0x00FF00FF);
  }
  const auto added = static_cast<std::int32_t>(quads.size()) * 2 * 128;
  const std::int32_t lower = -128 * (static_cast<std::int32_t>(sums & 0xFFFF) - added);
  const std::int32_t upper = -128 * (static_cast<std::int32_t>(sums >> 16) - added);
  return type == OperandType::Int8 ? lower + upper : (lower & 0xFFFF) | upper << 16;
}

/// Returns a block's levels in the order of `placeInQuad`.
std::array<std::uint32_t, kDepth / kQuad> quadsOf(const TokenBlock& block) {
  auto quads =
      std::bit_cast<std::array<std::uint32_t, kDepth / kQuad>>(levelsOf<std::int8_t>(block));
  for (std::uint32_t& quad : quads) {
    quad = (quad & 0xFF0000FF) | (quad << 8 & 0x00FF0000) | (quad >> 8 & 0x0000FF00);
  }
  return quads;
}

}  // namespace

void PackedTokens::moveTo(IndexRange tokens, IndexRange inputs) {
  tokens_ = tokens;
  inputs_ = inputs;
  const std::size_t rows = tokens.size() * inputs.pieceCount(kDepth);
  const std::size_t spareRows = loops().products == Products::Amx ? kAmxRows : 0;
  operands_.prepare((rows + spareRows) * kDepth * sizeOf(loops().operands));
  factors_.prepare(rows * kDepth / plan_.blockLength);
  starts_.prepare(hasStarts(loops().operands) ? factors_.size() : 0);
}

void PackedTokens::put(std::size_t token, std::size_t input, const TokenBlock& block) {
  const std::size_t length = plan_.blockLength;
  const std::size_t entry = factorIndex(token, input);
  const float unit = isInteger(loops().operands) ? block.unit : 1;
  for (std::size_t part = 0; part * length < kDepth; ++part) {
    factors_[entry + part * tokens_.size()] =
        block.factors[part * length >> std::countr_zero(block.factorLength)] * unit;
  }

  std::byte* target = &operands_[offsetOf(token, input)];
  switch (loops().operands) {
    case OperandType::Fp32:
      std::memcpy(target, block.elements.data(), sizeof(block.elements));
      break;
    case OperandType::Bf16:
      std::ranges::transform(block.elements, reinterpret_cast<std::uint16_t*>(target),
                             [](float element) { return bitsOf(element) >> 16; });
      break;
    case OperandType::Int16:
      std::ranges::copy(levelsOf<std::int16_t>(block), reinterpret_cast<std::int16_t*>(target));
      break;
    case OperandType::Int8:
    case OperandType::Int4: {
      const auto quads = quadsOf(block);
      std::memcpy(target, quads.data(), sizeof(quads));
      for (std::size_t part = 0; part * length < kDepth; ++part) {
        starts_[entry + part * tokens_.size()] = startOf(
            std::span(quads).subspan(part * length / kQuad, length / kQuad), loops().operands);
      }
    }
  }
}

void PackedTokens::describe(IndexRange tokens, std::size_t input, GroupProduct& product) const {
  const std::size_t entry = factorIndex(tokens.begin, input);
  product.blockLength = plan_.blockLength;
  product.tokens = &operands_[offsetOf(tokens.begin, input)];
  product.tokenCount = tokens.size();
  product.tokenFactors = &factors_[entry];
  product.tokenStarts = starts_.size() > 0 ? &starts_[entry] : nullptr;
  product.blockStride = tokens_.size();
}

std::array<float, kDepth> PackedTokens::valuesAt(std::size_t token, std::size_t input) const {
  const std::byte* source = &operands_[offsetOf(token, input)];
  std::array<float, kDepth> values;
  if (loops().operands == OperandType::Fp32) {
    std::memcpy(values.data(), source, sizeof(values));
  } else {
    const auto* halves = reinterpret_cast<const std::uint16_t*>(source);
    std::transform(halves, halves + kDepth, values.begin(), floatFromBf16);
  }
  IndexRange{0, kDepth}.forEachPiece(plan_.blockLength, [&](IndexRange part) {
    const float factor = factors_[factorIndex(token, input + part.begin)];
    for (float& value : std::span(values).subspan(part.begin, part.size())) {
      value *= factor;
    }
  });
  return values;
}

}  // namespace taper
