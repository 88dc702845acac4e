#include "kernels/cpu/network/packed_product.h"

#include <algorithm>

#include "kernels/base/parallel.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/product/float_decoder.h"
#include "kernels/cpu/product/product_plan.h"

namespace taper {
namespace {

/// Returns how many inputs share a scale, as a length that a packed operand can have.
std::size_t sharedLength(const Operand& operand) {
  const std::size_t length = operand.blockLength();
  return length >= operand.depth() ? roundUp(length, kDepth) : length;
}

std::optional<OperandTraits> traitsOf(const Operand& operand) {
  const std::size_t length = sharedLength(operand);
  if (operand.summed != Summed::Columns || operand.elements.extents.matrices != 1 ||
      (length != kShortestBlock && !isProductBlock(length))) {
    return std::nullopt;
  }
  if (operand.format == nullptr) {
    return OperandTraits{.hasLevels = false, .fitsBf16 = operand.suitsBf16()};
  }
  return OperandTraits::of(*operand.format, length);
}

std::optional<ProductPlan> planWith(const Operand& input, const OperandTraits& weights) {
  const std::optional<OperandTraits> own = traitsOf(input);
  return own ? std::optional(planProduct(*own & weights)) : std::nullopt;
}

/// Calls `visit(block, factor)` for each block of one row's terms that share a scale.
template <class Visit>
void forEachFactor(const Operand& operand, const OperandView& view, std::size_t row,
                   const Visit& visit) {
  const std::size_t first = view.tileAt(row * operand.depth());
  const std::size_t blocks = divideRoundingUp(operand.depth(), operand.blockLength());
  for (std::size_t block = 0; block < blocks; ++block) {
    visit(block, view.scales.empty() ? 1 : 1 / view.scales[first + block]);
  }
}

CodedMatrix codedMatrixOf(const Operand& weights) {
  const OperandView view = weights.view();
  CodedMatrix matrix{weights.format,
                     weights.lanes(),
                     weights.depth(),
                     {view.bytes.begin(), view.bytes.end()},
                     sharedLength(weights)};
  matrix.factors.resize(matrix.blockCount() * matrix.outputs);
  parallelForInShares(matrix.outputs, [&](std::size_t output, std::size_t) {
    forEachFactor(weights, view, output, [&](std::size_t block, float factor) {
      matrix.factors[block * matrix.outputs + output] = factor;
    });
  });
  return matrix;
}

struct CpuPackedOperand final : PackedOperand {
  CpuPackedOperand(const Operand& operand, const ProductPlan& ownPlan)
      : traits(*traitsOf(operand)),
        plan(ownPlan),
        weights(codedMatrixOf(operand), *plan.loops, {}) {}

  bool suits(const Operand& input) const override { return planWith(input, traits) == plan; }

  OperandTraits traits;
  ProductPlan plan;
  PackedWeights weights;
};

void packTokens(const Operand& input, IndexRange tokens, PackedTokens& packed) {
  constexpr std::size_t kTokensPerTask = 8;
  const OperandView view = input.view();
  const FloatDecoder decode(view);
  const std::size_t length = sharedLength(input);
  const auto unit = static_cast<float>(input.format != nullptr ? input.format->smallest() : 1);
  packed.moveTo(tokens, {0, input.depth()});
  parallelForInShares(tokens.pieceCount(kTokensPerTask), [&](std::size_t task, std::size_t) {
    TokenBlock block{.factorLength = std::min(length, kDepth), .unit = unit};
    std::vector<float> factors(roundUp(input.depth(), kDepth) / block.factorLength);
    const IndexRange own = tokens.piece(task, kTokensPerTask);
    for (std::size_t token = own.begin; token < own.end; ++token) {
      forEachFactor(input, view, token,
                    [&](std::size_t index, float factor) { factors[index] = factor; });
      packed.inputs().forEachPiece(kDepth, [&](IndexRange inputs) {
        decode(token * input.depth() + inputs.begin, inputs.size(), block.elements.data());
        std::fill(block.elements.begin() + inputs.size(), block.elements.end(), 0);
        std::copy_n(&factors[inputs.begin / length], kDepth / block.factorLength,
                    block.factors.begin());
        packed.put(token, inputs.begin, block);
      });
    }
  });
}

}  // namespace

std::optional<ProductPlan> packedPlanFor(const Operand& input, const Operand& weights) {
  if (weights.format == nullptr || !hasFastWeights(*weights.format)) {
    return std::nullopt;
  }
  const std::optional<OperandTraits> traits = traitsOf(weights);
  return traits ? planWith(input, *traits) : std::nullopt;
}

Operand packOperand(const Operand& weights, const Operand& input) {
  const std::optional<ProductPlan> plan = packedPlanFor(input, weights);
  if (!plan) {
    return weights;
  }
  return {.elements = {.extents = weights.elements.extents},
          .format = weights.format,
          .packed = std::make_shared<CpuPackedOperand>(weights, *plan)};
}

void PackedProduct::multiply(const Operand& input, const Operand& weights, const Array& out,
                             bool adds) {
  const auto& packed = dynamic_cast<const CpuPackedOperand&>(*weights.packed);
  if (!tokens_ || tokens_->plan() != packed.plan) {
    tokens_.emplace(packed.plan);
  }
  sums_.resize(threadCount());
  const std::size_t width = weights.lanes();
  const auto multiplyGroup = [&](IndexRange tokens, IndexRange outputs, std::size_t worker) {
    GroupSums& sums = sums_[worker];
    if (adds) {
      sums.resume(tokens, outputs, out.floats().data(), width);
    } else {
      sums.start(tokens, outputs, {});
    }
    sums.add(*tokens_, packed.weights);
    if (out.elementSize == kFloatSize) {
      sums.copyTo(out.floats().data(), width);
      return;
    }
    for (std::size_t token = tokens.begin; token < tokens.end; ++token) {
      kernels().narrow(sums.row(token), &out.as<std::uint16_t>()[token * width + outputs.begin]);
    }
  };
  IndexRange{0, input.lanes()}.forEachPiece(tokensPerBatch(input.lanes()), [&](IndexRange batch) {
    packTokens(input, batch, *tokens_);
    forEachGroup(batch, {0, width}, {}, multiplyGroup);
  });
}

}  // namespace taper
