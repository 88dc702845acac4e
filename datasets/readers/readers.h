#pragma once

// One reader per kind of file. Each reads headers only, lists what is not an array of numbers as
// skipped, and throws InputError if the file as a whole is truncated or inconsistent.

#include "datasets/tensor.h"

namespace taper {

Dataset readSafetensors(const File& file);
Dataset readNpy(const File& file);
Dataset readNpz(const File& file);
Dataset readHdf5(const File& file);

}  // namespace taper
