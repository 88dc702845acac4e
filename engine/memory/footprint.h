#pragma once

#include "engine/memory/memory_counter.h"

namespace taper {

/// How training is spread over devices, and what it keeps per parameter.
struct Placement {
  std::size_t shards = 1;    ///< Tensor parallelism, as in Megatron-LM.
  std::size_t stages = 1;    ///< A pipeline that alternates forward and backward passes.
  std::size_t replicas = 1;  ///< Data parallelism.
  /// The ZeRO stage. Replicas shard the optimizer's state and the master weights (1), also the
  /// gradients (2), and also the weights (3).
  std::size_t zero = 0;
  std::size_t optimizerStates = 2;  ///< FP32 values per parameter.
};

/// The bytes that training takes on its fullest device.
struct Footprint {
  double parameters = 0;  ///< The number of parameters in the whole model.
  double weights = 0;
  double master = 0;
  double gradients = 0;
  double optimizer = 0;    ///< The optimizer's state, with the histories of scales.
  double activations = 0;  ///< Saved for the backward pass.
  double working = 0;      ///< The temporary tensors at the peak.

  double scaleHistories = 0;  ///< The part of `optimizer` that the histories of scales take.

  /// The bytes that this device sends for each batch, with the devices in a ring.
  double weightGradientsSent = 0;
  double activationGradientsSent = 0;

  double total() const { return weights + master + gradients + optimizer + activations + working; }
};

/// Computes the footprint. Throws InputError if the model cannot be split as `placement` asks.
Footprint footprintOf(const ModelOutline& model, const Recipe& recipe, std::size_t batch,
                      const Placement& placement);

}  // namespace taper
