#pragma once

#include "engine/memory/memory_counter.h"

namespace taper {

/// The bytes that training or inference takes on its fullest device.
struct Footprint {
  double parameters = 0;  ///< The number of parameters in the whole model.
  double weights = 0;
  double master = 0;
  double gradients = 0;
  double optimizer = 0;    ///< The optimizer's state, with the histories of scales.
  double activations = 0;  ///< Saved for the backward pass.
  double cache = 0;        ///< The KV cache.
  double working = 0;      ///< The temporary tensors at the peak.

  double scaleHistories = 0;  ///< The part of `optimizer` that the histories of scales take.

  /// The bytes that this device sends for each batch, with the devices in a ring.
  double weightGradientsSent = 0;
  double activationGradientsSent = 0;

  double total() const {
    return weights + master + gradients + optimizer + activations + cache + working;
  }
};

/// Returns the number of layers that a pipeline can share out.
std::size_t mostStagesOf(const ModelOutline& model);

/// Computes the footprint. Throws InputError if the model cannot be split as `placement` asks.
Footprint footprintOf(const ModelOutline& model, const Recipe& recipe, std::size_t batch,
                      const Placement& placement);

}  // namespace taper
