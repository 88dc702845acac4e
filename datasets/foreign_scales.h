#pragma once

// Checkpoints that another tool has quantized keep a weight's scales in a tensor of their own.

#include "datasets/tensor.h"

namespace taper {

bool namesForeignScale(std::string_view name);

/// Turns each FP8 weight and its scales into one tensor of real values, or skips it if they do not
/// fit. The scales may be in another shard.
void joinForeignScales(Dataset& dataset);

/// Says so if weights are quantized by another scheme, or have no scales beside them. Else empty.
std::string unappliedScalesWarning(const Dataset& dataset);

}  // namespace taper
