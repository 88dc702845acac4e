#pragma once

// One reader per kind of file. Each reads headers only, lists what is not an array of numbers as
// skipped, and throws InputError if the file as a whole is truncated or inconsistent.

#include "datasets/tensor.h"

namespace taper {

class ZipReader;
struct ZipEntry;

Dataset readSafetensors(const File& file);
Dataset readNpy(const File& file, const Job& job);
Dataset readNpz(const ZipReader& archive, const Job& job);
/// A file that it names must be within `root`.
Dataset readHdf5(const File& file, const Path& root, const Job& job);
/// The HDF5 file of weights in a Keras archive.
Dataset readKeras(const ZipReader& archive, const ZipEntry& weights, const Job& job);
Dataset readGguf(const File& file, const Job& job);

/// PyTorch's files from before version 1.6, PaddlePaddle's, and any pickle of arrays.
Dataset readPickle(const File& file, const Job& job);
/// `pickle` is the archive's data.pkl.
Dataset readTorchZip(const ZipReader& archive, const ZipEntry& pickle, const Job& job);

/// A matrix as text. Unlike the others, it reads the whole file to learn its shape.
Dataset readTextMatrix(const File& file, const Job& job);

}  // namespace taper
