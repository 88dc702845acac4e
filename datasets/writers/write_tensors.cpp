#include "datasets/writers/write_tensors.h"

#include "datasets/writers/writers.h"

namespace taper {
namespace {

auto writerFor(const Path& path) {
  const std::string suffix = suffixOf(path);
  if (suffix == ".safetensors") {
    return writeSafetensors;
  }
  if (suffix == ".npz") {
    return writeNpz;
  }
  if (suffix != ".h5" && suffix != ".hdf5") {
    refuse(path, "end its name in .safetensors, .npz or .h5 to say what to write");
  }
  return writeHdf5;
}

}  // namespace

void checkTensorSuffix(const Path& path) {
  writerFor(path);
}

void writeTensors(const Path& path, const std::vector<OutputTensor>& tensors) {
  const auto write = writerFor(path);
  AtomicFile output(path);
  write(output, tensors);
  output.commit();
}

void produceInto(const File& file, std::uint64_t offset, const OutputTensor& tensor) {
  tensor.produce([&](Bytes bytes) {
    file.write(offset, bytes);
    offset += bytes.size();
  });
}

}  // namespace taper
