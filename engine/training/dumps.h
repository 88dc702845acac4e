#pragma once

#include "datasets/tensor.h"
#include "kernels/job.h"

namespace taper {

/// A real dump of a small run on the generated task, for people without files of their own.
Dataset sampleDump(const Job& job);

/// Trains the same, and dumps every tenth step into a folder as it goes.
void writeSampleSteps(const Path& folder, const Job& job);

/// Writes tensors with their roles, steps and order, as safetensors, .npz or HDF5. `device` is
/// where they were made, if that is to be recorded.
void saveDump(const Dataset& dump, const Path& path, const std::string& device = "");

}  // namespace taper
