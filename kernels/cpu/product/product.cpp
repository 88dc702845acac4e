#include "kernels/cpu/product/product.h"

#include <algorithm>

#include "kernels/base/parallel.h"

namespace taper {

std::size_t tokensPerBatch(std::size_t tokens) {
  constexpr std::size_t kMost = 264;
  return tokens <= kMost ? std::max<std::size_t>(tokens, 1)
                         : divideRoundingUp(tokens, divideRoundingUp(tokens, kMost));
}

void GroupSums::moveTo(IndexRange tokens, IndexRange outputs) {
  tokens_ = tokens;
  outputs_ = outputs;
  sums_.prepare(tokens.size() * kGroup);
}

void GroupSums::start(IndexRange tokens, IndexRange outputs, std::span<const float> bias) {
  moveTo(tokens, outputs);
  std::fill_n(sums_.data(), sums_.size(), 0);
  for (std::size_t token = tokens.begin; token < tokens.end && !bias.empty(); ++token) {
    std::copy_n(&bias[outputs.begin], outputs.size(), row(token).data());
  }
}

void GroupSums::resume(IndexRange tokens, IndexRange outputs, const float* matrix,
                       std::size_t width) {
  moveTo(tokens, outputs);
  for (std::size_t token = tokens.begin; token < tokens.end; ++token) {
    float* end =
        std::copy_n(matrix + token * width + outputs.begin, outputs.size(), row(token).data());
    std::fill_n(end, kGroup - outputs.size(), 0);
  }
}

void GroupSums::add(const PackedTokens& tokens, const PackedWeights& weights) {
  tokens.inputs().forEachPiece(kDepth, [&](IndexRange inputs) {
    GroupProduct product = weights.blockAt(outputs_.begin, inputs.begin);
    tokens.describe(tokens_, inputs.begin, product);
    product.sums = sums_.data();
    tokens.loops().multiplyGroup(product);
  });
}

void GroupSums::copyTo(float* matrix, std::size_t width) {
  for (std::size_t token = tokens_.begin; token < tokens_.end; ++token) {
    std::ranges::copy(row(token), matrix + token * width + outputs_.begin);
  }
}

void forEachGroup(IndexRange tokens, IndexRange outputs, const Job& job,
                  const std::function<void(IndexRange, IndexRange, std::size_t)>& body) {
  // Each part decodes its weights again, so tokens are split only to keep threads from idling.
  constexpr std::size_t kFewestTokens = 48;
  const std::size_t groups = outputs.pieceCount(kGroup);
  const std::size_t wanted = divideRoundingUp(6 * static_cast<std::size_t>(threadCount()), groups);
  const std::size_t partSize = divideRoundingUp(
      tokens.size(), std::clamp<std::size_t>(tokens.size() / kFewestTokens, 1, wanted));
  const std::size_t parts = tokens.pieceCount(partSize);
  parallelFor(groups * parts, job, [&](std::size_t item, std::size_t worker) {
    body(tokens.piece(item % parts, partSize), outputs.piece(item / parts, kGroup), worker);
  });
}

void Multiplier::multiply(std::span<const float> input, std::span<const Target> targets,
                          const Job& job) {
  const IndexRange all{0, input.size() / quantizer_.width()};
  const float amax = quantizer_.sharedAmax(input, job);
  sums_.resize(threadCount());
  scratchBytes_ = 0;
  all.forEachPiece(tokensPerBatch(all.size()), [&](IndexRange batch) {
    quantizer_.fill(tokens_, input, batch, amax, job);
    for (const Target& target : targets) {
      const std::size_t width = target.weights->outputs();
      forEachGroup(batch, {0, width}, job,
                   [&](IndexRange tokens, IndexRange outputs, std::size_t worker) {
                     sums_[worker].start(tokens, outputs, target.bias);
                     sums_[worker].add(tokens_, *target.weights);
                     sums_[worker].copyTo(target.outputs, width);
                   });
    }
    scratchBytes_ =
        std::max(scratchBytes_, tokens_.bytes() + sums_.size() * GroupSums::bytesFor(batch.size()));
  });
}

}  // namespace taper
