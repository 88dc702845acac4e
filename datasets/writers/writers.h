#pragma once

// One writer per kind of file, behind `writeTensors`.

#include "datasets/io/atomic_file.h"
#include "datasets/writers/write_tensors.h"

namespace taper {

void writeSafetensors(const AtomicFile& output, const std::vector<OutputTensor>& tensors);
void writeNpz(const AtomicFile& output, const std::vector<OutputTensor>& tensors);
void writeHdf5(const AtomicFile& output, const std::vector<OutputTensor>& tensors);

/// Writes a tensor's bytes into `file` from `offset` on.
void produceInto(const File& file, std::uint64_t offset, const OutputTensor& tensor);

}  // namespace taper
