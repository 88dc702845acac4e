#pragma once

// A training in one file of tensors, from which it goes on as if it had never stopped.
// docs/files.md has the format.

#include "engine/training/training.h"

namespace taper {

/// Safetensors, .npz or HDF5, by the suffix. An earlier file stays whole until this one is.
void saveCheckpoint(Training& training, const Path& path);

/// What it was asked to do, with the recipes as they were last. Throws InputError.
TrainRequest checkpointRequest(const Path& path);

/// `request` is the checkpoint's, but its data may have moved, and its steps, changes and spikes
/// may differ. Throws InputError if the file is damaged, or the data is not the same.
std::unique_ptr<Training> resumeTraining(const Path& path, TrainRequest request, Device& device,
                                         const Job& job);

}  // namespace taper
