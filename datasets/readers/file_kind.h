#pragma once

#include <cstdint>

#include "datasets/io/file.h"

namespace taper {

enum class FileKind : std::uint8_t {
  Safetensors,
  Npy,
  Zip,
  Hdf5,
  Json,
  Gguf,
  Pickle,
  LfsPointer,  ///< What a clone without Git LFS has in place of the weights.
  Unknown,
};

/// A file's kind by its first bytes. Its name plays no part.
FileKind kindOf(const File& file);

}  // namespace taper
