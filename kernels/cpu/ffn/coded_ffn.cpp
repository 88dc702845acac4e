#include <algorithm>
#include <atomic>
#include <cmath>

#include "kernels/base/parallel.h"
#include "kernels/base/stopwatch.h"
#include "kernels/cpu/ffn/activation_pass.h"
#include "kernels/cpu/ffn/cpu_ffn.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/product/product.h"
#include "kernels/cpu/product/product_plan.h"
#include "kernels/cpu/product/sparse_product.h"

namespace taper {
namespace {

using PackedLayer = Layer<PackedWeights>;

/// Plans the products of the input, which the gate and the up matrix share.
ProductPlan inputPlanOf(const CodedBlock& block) {
  const FfnLayers<CodedMatrix>& layers = block.layers;
  return planProduct(OperandTraits::of(block.input) & OperandTraits::of(layers.up.weights) &
                     OperandTraits::of((layers.gate ? *layers.gate : layers.up).weights));
}

ProductPlan hiddenPlanOf(const CodedBlock& block) {
  return planProduct(OperandTraits::of(block.hidden) &
                     OperandTraits::of(block.layers.down.weights));
}

FfnLayers<PackedWeights> packed(const CodedBlock& block, const Job& job) {
  const auto pack = [&job](const Layer<CodedMatrix>& layer, const ProductPlan& plan) {
    return PackedLayer{{layer.weights, *plan.loops, job.quiet()}, layer.bias};
  };
  std::optional<PackedLayer> gate;
  if (block.layers.gate) {
    gate = pack(*block.layers.gate, inputPlanOf(block));
  }
  PackedLayer up = pack(block.layers.up, inputPlanOf(block));
  PackedLayer down = pack(block.layers.down, hiddenPlanOf(block));
  return {std::move(gate), std::move(up), std::move(down), block.layers.activation};
}

/// Describes a run whose two products have these loops. It has the peak of the faster kind, as a
/// floor must not be too high.
FfnRun runWith(const ProductKernels& first, const ProductKernels& second, std::size_t tokens) {
  const std::string up = describeProduct(first, tokens);
  const std::string down = describeProduct(second, tokens);
  return {.plan = up == down ? up : up + ", then " + down,
          .products = std::max(first.products, second.products)};
}

std::size_t bytesOf(const FfnLayers<PackedWeights>& layers) {
  const auto ofLayer = [](const PackedLayer& layer) {
    return layer.weights.bytes() + layer.bias.size() * sizeof(float);
  };
  return (layers.gate ? ofLayer(*layers.gate) : 0) + ofLayer(layers.up) + ofLayer(layers.down);
}

/// Runs each product, and the activation between them, as a separate pass over a whole tensor.
class UnfusedFfn final : public Ffn {
public:
  UnfusedFfn(const CodedBlock& block, const Job& job)
      : layers_(packed(block, job)),
        first_(block.input, layers_.up.weights.inputs(), inputPlanOf(block)),
        second_(block.hidden, layers_.down.weights.inputs(), hiddenPlanOf(block)) {}

  std::size_t weightBytes() const override { return bytesOf(layers_); }

  FfnRun run(std::span<const float> input, std::span<float> output, const Job& job) override {
    const Stopwatch stopwatch;
    const PackedWeights& up = layers_.up.weights;
    const std::size_t tokens = input.size() / up.inputs();
    hidden_.prepare(tokens * up.outputs());
    std::vector<Multiplier::Target> targets{{&up, layers_.up.bias, hidden_.data()}};
    if (layers_.gate) {
      gate_.prepare(hidden_.size());
      targets.push_back({&layers_.gate->weights, layers_.gate->bias, gate_.data()});
    }
    first_.multiply(input, targets, job);
    activateAll(layers_.activation, gate_.data(), {hidden_.data(), hidden_.size()}, job);
    targets = {{&layers_.down.weights, layers_.down.bias, output.data()}};
    second_.multiply({hidden_.data(), hidden_.size()}, targets, job);

    FfnRun result = runWith(first_.loops(), second_.loops(), tokens);
    result.milliseconds = stopwatch.milliseconds();
    result.scratchBytes =
        gate_.bytes() + hidden_.bytes() + first_.scratchBytes() + second_.scratchBytes();
    return result;
  }

private:
  FfnLayers<PackedWeights> layers_;
  Multiplier first_;
  Multiplier second_;
  Buffer<float> gate_;
  Buffer<float> hidden_;
};

/// Takes a batch of tokens through the hidden units a *slab* at a time. Each group of a slab is
/// activated and quantized while its sums are in cache, and the slab is multiplied into the output
/// before the next one replaces it. Threads share the slab and split its outputs, so no thread
/// needs a copy of the output, and the bits are those of the unfused block.
class FusedFfn final : public Ffn {
public:
  FusedFfn(const CodedBlock& block, const FfnMethod& method, const Job& job)
      : layers_(packed(block, job)),
        skipUpTo_(method.skipUpTo),
        inputQuantizer_(block.input, layers_.up.weights.inputs()),
        hiddenQuantizer_(block.hidden, layers_.down.weights.inputs()),
        input_(inputPlanOf(block)),
        slab_(hiddenPlanOf(block)) {
    const CodedMatrix& down = block.layers.down.weights;
    if (skipUpTo_ && down.blockCount() == 1 && !hasLevels(*down.format)) {
      sparse_.emplace(layers_.down.weights, job.quiet());
    }
  }

  std::size_t weightBytes() const override {
    return bytesOf(layers_) + (sparse_ ? sparse_->weightBytes() : 0);
  }

  FfnRun run(std::span<const float> input, std::span<float> output, const Job& job) override {
    const Stopwatch stopwatch;
    const PackedWeights& up = layers_.up.weights;
    const IndexRange tokens{0, input.size() / up.inputs()};
    const std::size_t batchSize = tokensPerBatch(tokens.size());
    const float amax = inputQuantizer_.sharedAmax(input, job);
    workers_.resize(threadCount());
    FfnRun result = runWith(input_.loops(), slab_.loops(), tokens.size());
    bool wasSparse = false;
    tokens.forEachPiece(batchSize, [&](IndexRange batch) {
      inputQuantizer_.fill(input_, input, batch, amax, job);
      IndexRange{0, up.outputs()}.forEachPiece(slabWidth(batchSize), [&](IndexRange units) {
        const std::size_t skipped = fillSlab(batch, units, job);
        const bool sparse =
            sparse_ && SparseProduct::pays(slab_, batch.size() * units.size() - skipped);
        sparse ? addSparseSlab(output, job) : addSlab(output, job);
        wasSparse |= sparse;
        result.skipped += skipped;
        result.scratchBytes = std::max(result.scratchBytes, scratchBytes(sparse));
      });
    });

    result.milliseconds = stopwatch.milliseconds();
    if (skipUpTo_) {
      result.plan += wasSparse ? "; skipped values' weights are not read"
                               : "; skipped values are multiplied as zeros";
    }
    return result;
  }

private:
  struct Worker {
    GroupSums gate;
    GroupSums sums;
  };

  /// Returns the widest slab that fits the threads' L2 caches, as they synchronize twice per slab.
  std::size_t slabWidth(std::size_t tokens) const {
    constexpr std::size_t kValuesPerThread = std::size_t{1} << 18;
    return roundUp(divideRoundingUp(kValuesPerThread * workers_.size(), tokens),
                   kGroup * workers_.size());
  }

  std::size_t scratchBytes(bool sparse) const {
    const std::size_t sums = workers_.size() * (layers_.gate ? 2 : 1);
    return input_.bytes() + slab_.bytes() + sums * GroupSums::bytesFor(slab_.tokens().size()) +
           (sparse ? sparse_->scratchBytes() : 0);
  }

  /// Computes and quantizes a slab of hidden values, and returns how many of them it skipped.
  std::size_t fillSlab(IndexRange batch, IndexRange units, const Job& job) {
    std::atomic<std::size_t> skipped = 0;
    slab_.moveTo(batch, units);
    forEachGroup(batch, units, job, [&](IndexRange tokens, IndexRange group, std::size_t worker) {
      auto& [gate, sums] = workers_[worker];
      if (layers_.gate) {
        gate.start(tokens, group, layers_.gate->bias);
        gate.add(input_, layers_.gate->weights);
      }
      sums.start(tokens, group, layers_.up.bias);
      sums.add(input_, layers_.up.weights);
      for (std::size_t token = tokens.begin; token < tokens.end; ++token) {
        const std::span<float> hidden = sums.row(token);
        kernels().activate(layers_.activation, layers_.gate ? gate.row(token).data() : nullptr,
                           hidden);
        if (skipUpTo_) {
          skipped += zeroUpTo(hidden, *skipUpTo_);
        }
        slab_.put(token, group.begin, hiddenQuantizer_.quantize(token, group.begin, hidden));
      }
    });
    return skipped;
  }

  static std::size_t zeroUpTo(std::span<float> values, float limit) {
    unsigned count = 0;
    for (float& value : values) {
      const bool small = std::fabs(value) <= limit;
      count += small ? 1 : 0;
      value = small ? 0 : value;
    }
    return count;
  }

  void addSlab(std::span<float> output, const Job& job) {
    const std::size_t width = layers_.down.weights.outputs();
    forEachGroup(slab_.tokens(), {0, width}, job,
                 [&](IndexRange tokens, IndexRange group, std::size_t worker) {
                   GroupSums& sums = workers_[worker].sums;
                   if (slab_.inputs().begin == 0) {
                     sums.start(tokens, group, layers_.down.bias);
                   } else {
                     sums.resume(tokens, group, output.data(), width);
                   }
                   sums.add(slab_, layers_.down.weights);
                   sums.copyTo(output.data(), width);
                 });
  }

  void addSparseSlab(std::span<float> output, const Job& job) {
    const std::size_t width = layers_.down.weights.outputs();
    const IndexRange tokens = slab_.tokens();
    for (std::size_t token = tokens.begin; token < tokens.end && slab_.inputs().begin == 0;
         ++token) {
      std::fill_n(&output[token * width], width, 0);
      std::ranges::copy(layers_.down.bias, &output[token * width]);
    }
    sparse_->add(slab_, output.data(), job);
  }

  FfnLayers<PackedWeights> layers_;
  std::optional<float> skipUpTo_;
  std::optional<SparseProduct> sparse_;
  TokenQuantizer inputQuantizer_;
  TokenQuantizer hiddenQuantizer_;
  PackedTokens input_;
  PackedTokens slab_;
  std::vector<Worker> workers_;
};

}  // namespace

std::unique_ptr<Ffn> codedCpuFfn(const CodedBlock& block, const FfnMethod& method, const Job& job) {
  if (method.fused) {
    return std::make_unique<FusedFfn>(block, method, job);
  }
  return std::make_unique<UnfusedFfn>(block, job);
}

}  // namespace taper
