#include "datasets/io/byte_source.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace taper {
namespace {

static_assert(std::endian::native == std::endian::little);

class FileBytes : public ByteSource {
public:
  FileBytes(File file, const FileStamp& stamp, std::uint64_t offset)
      : file_(std::move(file)), stamp_(stamp), offset_(offset) {}

  Bytes read(IndexRange range, std::vector<std::byte>& scratch) const override {
    const std::span<std::byte> out = roomIn<std::byte>(scratch, range.size());
    file_.read(offset_ + range.begin, out);
    file_.requireUnchanged(stamp_);
    return out;
  }

private:
  File file_;
  FileStamp stamp_;
  std::uint64_t offset_;
};

class MemoryBytes : public ByteSource {
public:
  MemoryBytes(Bytes bytes, std::shared_ptr<const void> owner)
      : bytes_(bytes), owner_(std::move(owner)) {}

  Bytes read(IndexRange range, std::vector<std::byte>& /*scratch*/) const override {
    return bytes_.subspan(range.begin, range.size());
  }

private:
  Bytes bytes_;
  std::shared_ptr<const void> owner_;
};

class LaterBytes : public ByteSource {
public:
  LaterBytes(SharedBytes source, std::uint64_t offset)
      : source_(std::move(source)), offset_(offset) {}

  Bytes read(IndexRange range, std::vector<std::byte>& scratch) const override {
    const Bytes bytes = source_->read({offset_ + range.begin, offset_ + range.end}, scratch);
    if (reinterpret_cast<std::uintptr_t>(bytes.data()) % sizeof(double) == 0) {
      return bytes;
    }
    const std::span<std::byte> aligned = roomIn<std::byte>(scratch, bytes.size());
    std::ranges::copy(bytes, aligned.begin());
    return aligned;
  }

private:
  SharedBytes source_;
  std::uint64_t offset_;
};

class SwappedBytes : public ByteSource {
public:
  SwappedBytes(SharedBytes source, std::size_t elementSize)
      : source_(std::move(source)), elementSize_(elementSize) {}

  Bytes read(IndexRange range, std::vector<std::byte>& scratch) const override {
    std::vector<std::byte> inner;
    const Bytes bytes = source_->read(range, inner);
    const std::span<std::byte> out = roomIn<std::byte>(scratch, range.size());
    for (std::size_t i = 0; i < out.size(); i += elementSize_) {
      std::ranges::reverse_copy(bytes.subspan(i, elementSize_), &out[i]);
    }
    return out;
  }

private:
  SharedBytes source_;
  std::size_t elementSize_;
};

}  // namespace

ByteOpener bytesInFile(const File& file, std::uint64_t offset) {
  return [path = file.path().native(), stamp = file.firstStamp(), offset](const Job&) {
    return std::make_shared<FileBytes>(File::reopen(path, stamp), stamp, offset);
  };
}

SharedBytes bytesInMemory(Bytes bytes, std::shared_ptr<const void> owner) {
  return std::make_shared<MemoryBytes>(bytes, std::move(owner));
}

ByteOpener bytesFrom(ByteOpener open, std::uint64_t offset) {
  if (offset == 0) {
    return open;
  }
  return [open = std::move(open), offset](const Job& job) {
    return std::make_shared<LaterBytes>(open(job), offset);
  };
}

ByteOpener byteSwapped(ByteOpener open, std::size_t elementSize) {
  return [open = std::move(open), elementSize](const Job& job) {
    return std::make_shared<SwappedBytes>(open(job), elementSize);
  };
}

}  // namespace taper
