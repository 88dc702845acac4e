#include "kernels/cpu/product/token_quantizer.h"

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "kernels/base/parallel.h"
#include "kernels/cpu/kernels.h"

namespace taper {
namespace {

/// Fewer values than this are not worth waking another thread.
constexpr std::size_t kValuesPerItem = std::size_t{1} << 14;

/// Holds a number for each of a block's groups of HiF4.
using ByGroup = std::array<float, kDepth / kHif4Group>;

float amaxOf(std::span<const float> values) {
  return static_cast<float>(kernels().range(values).amax());
}

ByGroup maximaOf(std::span<const float> values, std::size_t length) {
  ByGroup maxima{};
  kernels().raiseMaxima(values, length, maxima.data());
  return maxima;
}

/// Does for HiF4 what `scaleInOneLevel` does, and returns what each group's rounded elements must
/// still be multiplied by.
ByGroup scaleAsHif4(std::span<const float> values, TokenBlock& block) {
  ByGroup groups = maximaOf(values, kHif4Group);
  for (std::size_t first = 0; first < groups.size(); first += kHif4Groups) {
    const std::uint32_t word = hif4Word(std::span(groups).subspan(first).first<kHif4Groups>());
    block.factors[first / kHif4Groups] = hif4Base(word);
    for (std::size_t group = 0; group < kHif4Groups; ++group) {
      std::fill_n(&block.elements[(first + group) * kHif4Group], kHif4Group,
                  hif4Scale(word, group));
      groups[first + group] = hif4Doubling(word, group);
    }
  }
  kernels().multiply(values, block.elements.data(), block.elements.data());
  return groups;
}

}  // namespace

void TokenQuantizer::scaleInOneLevel(std::span<const float> values, float amax,
                                     TokenBlock& block) const {
  const std::size_t length = rule_.blockLength;
  const ByGroup maxima =
      rule_.scope == ActivationRule::Scope::Block ? maximaOf(values, length) : ByGroup{amax};
  for (std::size_t part = 0; part * length < kDepth; ++part) {
    const float scale = rule_.scaleOf(maxima[part]);
    block.factors[part] = 1 / scale;
    std::fill_n(&block.elements[part * length], length, scale);
  }
  kernels().multiply(values, block.elements.data(), block.elements.data());
}

void TokenQuantizer::scaleAsNvfp4(std::span<const float> values, float amax,
                                  TokenBlock& block) const {
  const std::size_t length = block.factorLength;
  const ByGroup maxima = maximaOf(values, length);
  const bool ownsGlobal = rule_.scope == ActivationRule::Scope::Block;
  const float global = rule_.scaleOf(ownsGlobal ? std::ranges::max(maxima) : amax);
  std::array<float, kDepth> divisors;
  for (std::size_t part = 0; part * length < kDepth; ++part) {
    const float divisor = nvDivisor(nvWord(maxima[part], global));
    block.factors[part] = divisor / global;
    std::fill_n(&divisors[part * length], length, divisor);
  }
  float* elements = block.elements.data();
  block.elements.fill(global);
  kernels().multiply(values, elements, elements);
  kernels().divide({elements, values.size()}, divisors.data(), elements);
}

TokenBlock TokenQuantizer::quantize(std::size_t token, std::size_t input,
                                    std::span<const float> values, float amax) const {
  TokenBlock block;
  block.factorLength = rule_.factorLength();
  block.unit = unit_;
  std::optional<ByGroup> doublings;
  switch (rule_.format->scaleKind) {
    case ScaleKind::Nv:
      scaleAsNvfp4(values, amax, block);
      break;
    case ScaleKind::Hif4:
      doublings = scaleAsHif4(values, block);
      break;
    default:
      scaleInOneLevel(values, amax, block);
  }
  float* elements = block.elements.data();
  kernels().round(codec_, {values, elements, token * width_ + input}, elements);
  std::fill(elements + values.size(), elements + kDepth, 0);
  for (std::size_t i = 0; doublings && i < kDepth; ++i) {
    elements[i] *= (*doublings)[i / kHif4Group];
  }
  return block;
}

void TokenQuantizer::fill(PackedTokens& packed, std::span<const float> tensor, IndexRange tokens,
                          float amax, const Job& job) const {
  packed.moveTo(tokens, {0, width_});
  const std::size_t tokensPerItem = divideRoundingUp(kValuesPerItem, width_);
  parallelFor(tokens.pieceCount(tokensPerItem), job, [&](std::size_t item, std::size_t) {
    const IndexRange part = tokens.piece(item, tokensPerItem);
    for (std::size_t token = part.begin; token < part.end; ++token) {
      const std::span<const float> row = tensor.subspan(token * width_, width_);
      const float rowAmax = rule_.scope == ActivationRule::Scope::Token ? amaxOf(row) : amax;
      packed.inputs().forEachPiece(kDepth, [&](IndexRange block) {
        const std::span<const float> values = row.subspan(block.begin, block.size());
        packed.put(token, block.begin, quantize(token, block.begin, values, rowAmax));
      });
    }
  });
}

float TokenQuantizer::sharedAmax(std::span<const float> tensor, const Job& job) const {
  if (rule_.scope != ActivationRule::Scope::Tensor) {
    return 0;
  }
  const IndexRange all{0, tensor.size()};
  std::vector<float> maxima(all.pieceCount(4 * kValuesPerItem));
  parallelFor(maxima.size(), job, [&](std::size_t item, std::size_t) {
    const IndexRange part = all.piece(item, 4 * kValuesPerItem);
    maxima[item] = amaxOf(tensor.subspan(part.begin, part.size()));
  });
  return amaxOf(maxima);
}

}  // namespace taper
