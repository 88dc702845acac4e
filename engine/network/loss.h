#pragma once

#include "engine/network/network.h"

namespace taper {

/// Replaces `outputs` by the gradient of each row's loss, times `factor`. The loss is the
/// divergence from a teacher if the batch has one, the cross entropy if it has labels, and
/// otherwise the mean squared error. Returns a row with the losses, and a row with 1 where the
/// label was predicted.
inline Array takeLossGradient(Compute& compute, const Batch& batch, const Array& outputs,
                              float factor) {
  const std::size_t rows = outputs.extents.rows;
  const Array results = compute.array({2, rows});
  const std::span<float> losses = results.floats().first(rows);
  compute.clear(results);
  if (batch.labels && batch.targets) {
    compute.run(op::Divergence{outputs.floats(), batch.targets.floats(), factor, losses},
                Rows::of(outputs));
  } else if (batch.labels) {
    compute.run(op::CrossEntropy{outputs.floats(), batch.labels.as<std::uint32_t>(), factor, losses,
                                 results.floats().last(rows)},
                Rows::of(outputs));
  } else {
    compute.run(op::SquaredError{outputs.floats(), batch.targets.floats(), factor, losses},
                Rows::of(outputs));
  }
  return results;
}

}  // namespace taper
