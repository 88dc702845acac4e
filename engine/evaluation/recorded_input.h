#pragma once

#include "engine/compare/dump.h"
#include "engine/models/pretrained_model.h"
#include "engine/network/sites.h"

// These find the inputs that a model was given in one sample of a recording.

namespace taper {

/// Returns the first tensor that fits: series as [batch, time, channel], or token ids as [batch,
/// token]. Throws InputError if none does.
const Tensor& modelInputIn(const DumpSample& sample, const PretrainedModel& model);

/// Converts `input` to the network's layout. Throws InputError for ids that the model lacks.
Array modelInputOf(const Tensor& input, const PretrainedModel& model, Compute& compute,
                   const Job& job);

/// Returns a pass with the sample's `attention_mask` and `position_ids`, if it has them. Throws
/// InputError if they do not fit the input.
Pass passFor(const DumpSample& sample, const PretrainedModel& model, const Job& job);

}  // namespace taper
