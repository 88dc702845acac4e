#pragma once

// The quantized matrix product: weights of 8 or 4 bits, quantized activations and FP32 sums. The
// order of each sum is fixed, so results do not depend on the number of threads.

#include <functional>
#include <span>
#include <vector>

#include "kernels/cpu/product/packed_tokens.h"
#include "kernels/cpu/product/packed_weights.h"
#include "kernels/cpu/product/token_quantizer.h"

namespace taper {

/// Returns how many tokens to pack and multiply at a time. Batches are as even as possible, and
/// small enough that a block of their tokens and their sums stay in the second-level cache.
std::size_t tokensPerBatch(std::size_t tokens);

/// The sums of some tokens for one group of outputs, which stay in one core's cache.
class GroupSums {
public:
  /// Starts each token's sums at `bias`, which is empty or covers all of the layer's outputs.
  void start(IndexRange tokens, IndexRange outputs, std::span<const float> bias);
  /// Starts the sums at the values that `copyTo` wrote to `matrix` earlier.
  void resume(IndexRange tokens, IndexRange outputs, const float* matrix, std::size_t width);

  /// Adds the products over all inputs that `tokens` holds.
  void add(const PackedTokens& tokens, const PackedWeights& weights);

  std::span<float> row(std::size_t token) {
    return {&sums_[(token - tokens_.begin) * kGroup], outputs_.size()};
  }
  /// Copies the sums into `matrix`, which has a row of `width` outputs for every token.
  void copyTo(float* matrix, std::size_t width);
  static std::size_t bytesFor(std::size_t tokens) { return tokens * kGroup * sizeof(float); }

private:
  void moveTo(IndexRange tokens, IndexRange outputs);

  IndexRange tokens_;
  IndexRange outputs_;
  Buffer<float> sums_;
};

/// Splits tokens and outputs into parts that each fit a GroupSums, and calls `body` for them on all
/// threads. `outputs` must start at a multiple of kGroup. `worker` is below `threadCount()`.
void forEachGroup(
    IndexRange tokens, IndexRange outputs, const Job& job,
    const std::function<void(IndexRange tokens, IndexRange outputs, std::size_t worker)>& body);

/// Multiplies whole tensors, and keeps its buffers from call to call.
class Multiplier {
public:
  /// A matrix, its bias if it has one, and room for its outputs.
  struct Target {
    const PackedWeights* weights = nullptr;
    std::span<const float> bias;
    float* outputs = nullptr;
  };

  Multiplier(const ActivationRule& rule, std::size_t width, const ProductPlan& plan)
      : quantizer_(rule, width), tokens_(plan) {}

  /// Quantizes `input`, one row per token, once for all the targets.
  void multiply(std::span<const float> input, std::span<const Target> targets, const Job& job);

  const ProductKernels& loops() const { return tokens_.loops(); }
  std::size_t scratchBytes() const { return scratchBytes_; }

private:
  TokenQuantizer quantizer_;
  PackedTokens tokens_;
  std::vector<GroupSums> sums_;
  std::size_t scratchBytes_ = 0;
};

}  // namespace taper
