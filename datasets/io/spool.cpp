#include "datasets/io/spool.h"

#include <algorithm>
#include <cstdlib>

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

namespace taper {

File temporaryFile(std::size_t expectedSize) {
  const char* chosen = std::getenv("TMPDIR");
  const Path folder = chosen != nullptr && *chosen != '\0' ? chosen : "/var/tmp";
  std::error_code error;
  if (std::filesystem::space(folder, error).available < expectedSize && !error) {
    refuse(folder, fmt::format("has no room for {} bytes of unpacked data; set TMPDIR to a folder "
                               "that has",
                               expectedSize));
  }
  std::string name = folder / "taper-XXXXXX";
  const int descriptor = ::mkostemp(name.data(), O_CLOEXEC);
  if (descriptor < 0) {
    refuse(folder, "cannot hold a temporary file (" + lastSystemError() + "); set TMPDIR");
  }
  ::unlink(name.c_str());
  return {descriptor, name};
}

Spool::Spool(std::size_t size) {
  if (size <= kMemoryLimit) {
    memory_.resize(size);
  } else {
    file_.emplace(temporaryFile(size));
  }
}

void Spool::write(std::size_t offset, Bytes bytes) {
  if (file_) {
    file_->write(offset, bytes);
  } else {
    std::ranges::copy(bytes, memory_.data() + offset);
  }
}

Bytes Spool::read(IndexRange range, std::vector<std::byte>& scratch) const {
  if (!file_) {
    return Bytes(memory_).subspan(range.begin, range.size());
  }
  const std::span<std::byte> out = roomIn<std::byte>(scratch, range.size());
  file_->read(range.begin, out);
  return out;
}

}  // namespace taper
