#include "kernels/cpu/network/cpu_compute.h"

#include "kernels/base/parallel.h"
#include "kernels/cpu/buffer.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/network/float_product.h"
#include "kernels/cpu/network/operand_encoder.h"
#include "kernels/cpu/network/packed_product.h"
#include "kernels/cpu/product/operand_product.h"

namespace taper {
namespace {

/// Fewer values than this are not worth waking another thread.
constexpr std::size_t kValuesPerTask = std::size_t{1} << 14;

/// Returns how many values an operation reads for each value of its rows.
std::size_t reachOf(const Operation& operation) {
  const auto* sum = std::get_if<op::SumColumns>(&operation);
  const std::size_t mixed = std::holds_alternative<op::MixRows>(operation) ? op::MixRows::kRows : 1;
  return sum != nullptr ? sum->groupRows : mixed;
}

bool areFloats(const Operand& first, const Operand& second) {
  return first.isPlain(kFloatSize) && second.isPlain(kFloatSize);
}

class CpuCompute final : public HostCompute {
public:
  CpuCompute() : HostCompute(allocateBlock, releaseBlock) {}

  void run(const Operation& operation, const Rows& rows) override {
    const IndexRange all{0, rows.count()};
    const std::size_t perTask = divideRoundingUp(kValuesPerTask, rows.width * reachOf(operation));
    parallelForInShares(all.pieceCount(perTask), [&](std::size_t task, std::size_t) {
      kernels().runRows(operation, rows, all.piece(task, perTask));
    });
  }

  void findMaxima(const Source& source, std::span<const Operand> targets,
                  std::span<SiteStatistics> statistics) override {
    findOperandMaxima(source, targets, statistics.front());
  }

  void encode(const Source& source, std::span<const Operand> targets, const Codec& codec,
              std::span<SiteStatistics> statistics) override {
    encodeOperands(source, targets, codec, statistics.front());
  }

  void multiply(const Operand& first, const Operand& second, const Array& out, bool adds) override {
    const bool givesFloats = out.elementSize == kFloatSize;
    if (second.packed) {
      packed_.multiply(first, second, out, adds);
    } else if (areFloats(first, second) && givesFloats) {
      floats_.multiply(first, second, out, adds);
    } else if (second.isPlain(kFloatSize) && first.format != nullptr &&
               first.format->isBlockFormat() && givesFloats) {
      // These weights were stored as rounded values. Short blocks would slow the loops below.
      const Operand decoded{.elements = array(first.elements.extents), .summed = first.summed};
      run(op::Decode{.operand = first.view(), .out = decoded.elements.floats()},
          Rows::of(decoded.elements));
      floats_.multiply(decoded, second, out, adds);
    } else {
      multiplyOperands(first, second, out, adds, productKernelsFor(first, second));
    }
  }

  Operand pack(const Operand& weights, const Operand& input) override {
    return packOperand(weights, input);
  }

  std::string planFor(const Operand& first, const Operand& second, bool packs) override {
    if (const std::optional<ProductPlan> plan = packedPlanFor(first, second); plan && packs) {
      return std::string(plan->loops->instructions);
    }
    return areFloats(first, second) ? FloatProduct::plan()
                                    : std::string(productKernelsFor(first, second).instructions);
  }

private:
  FloatProduct floats_;
  PackedProduct packed_;
};

}  // namespace

std::unique_ptr<Compute> makeCpuCompute() {
  return std::make_unique<CpuCompute>();
}

}  // namespace taper
