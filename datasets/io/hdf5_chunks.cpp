#include "datasets/io/hdf5_chunks.h"

#include <algorithm>
#include <array>
#include <numeric>

#include <zlib.h>

extern "C" {
#include <lzf.h>
}

namespace taper {
namespace {

constexpr std::array kDefaultFilters{H5Z_FILTER_DEFLATE, H5Z_FILTER_SHUFFLE, H5Z_FILTER_FLETCHER32,
                                     kLzfFilter};

/// Undoes the shuffle filter, which stores all first bytes, then all second bytes, and so on.
std::vector<std::byte> unshuffled(const std::vector<std::byte>& planes, std::size_t size) {
  std::vector<std::byte> bytes = planes;
  const std::size_t count = planes.size() / size;
  for (std::size_t plane = 0; plane < size; ++plane) {
    for (std::size_t element = 0; element < count; ++element) {
      bytes[element * size + plane] = planes[plane * count + element];
    }
  }
  return bytes;
}

/// Decompresses a chunk. The result is empty if it is damaged or exceeds `room` bytes.
std::vector<std::byte> decompressed(H5Z_filter_t filter, Bytes packed, std::size_t room) {
  std::vector<std::byte> bytes(room);
  uLongf size = room;
  if (filter == kLzfFilter) {
    size = lzf_decompress(packed.data(), static_cast<unsigned>(packed.size()), bytes.data(),
                          static_cast<unsigned>(room));
  } else if (uncompress(reinterpret_cast<Bytef*>(bytes.data()), &size,
                        reinterpret_cast<const Bytef*>(packed.data()), packed.size()) != Z_OK) {
    size = 0;
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace

Hdf5Chunks::Hdf5Chunks(const Hdf5File& file, hid_t dataset, Path path, std::string name)
    : file_(&file),
      dataset_(dataset),
      path_(std::move(path)),
      name_(std::move(name)),
      shape_(file.shapeOf(dataset)),
      elementSize_(H5Tget_size(file.own(H5Dget_type(dataset)))) {
  const Hdf5Id creation = file.own(H5Dget_create_plist(dataset));
  if (H5Pget_layout(creation) != H5D_CHUNKED) {
    return;
  }
  for (int index = 0; index < file.check(H5Pget_nfilters(creation)); ++index) {
    filters_.push_back(
        H5Pget_filter2(creation, index, nullptr, nullptr, nullptr, 0, nullptr, nullptr));
    if (std::ranges::count(kDefaultFilters, filters_.back()) == 0) {
      return;
    }
  }
  std::vector<hsize_t> chunk(shape_.size());
  const int rank = H5Pget_chunk(creation, static_cast<int>(chunk.size()), chunk.data());
  if (rank == 0 || rank != std::ssize(chunk)) {
    refuseDamaged();
  }
  chunk_.assign(chunk.begin(), chunk.end());
  chunkBytes_ = std::accumulate(chunk_.begin(), chunk_.end(), elementSize_, std::multiplies());
  unsigned options = 0;
  file.check(H5Pget_chunk_opts(creation, &options));
  filtersEdges_ = (options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS) == 0;
  // Without filters, the library reports only the sum of the chunks' true sizes.
  if (const hsize_t total = filters_.empty() ? H5Dget_storage_size(dataset) : 0; total > 0) {
    hsize_t count = 0;
    file.check(H5Dget_num_chunks(dataset, file.own(H5Dget_space(dataset)), &count));
    if (total != count * chunkBytes_) {
      refuseDamaged();
    }
  }
}

void Hdf5Chunks::refuseDamaged() const {
  refuse(path_, "is damaged: a chunk of '" + name_ + "' does not unpack to its size");
}

Hdf5Chunks::Buffer Hdf5Chunks::unfiltered(const Shape& start) const {
  Box box{start, chunk_};
  for (std::size_t axis = 0; axis < start.size(); ++axis) {
    box.extent[axis] = std::min(chunk_[axis], shape_[axis] - start[axis]);
  }
  Buffer bytes(chunkBytes_);
  file_->readBox(dataset_, file_->own(H5Dget_type(dataset_)), box, chunk_, bytes.data());
  return bytes;
}

Hdf5Chunks::Buffer Hdf5Chunks::unpacked(const Shape& start) const {
  constexpr std::size_t kChecksumBytes = 4;
  const std::vector<hsize_t> place(start.begin(), start.end());
  hsize_t stored = 0;
  if (H5Dget_chunk_storage_size(dataset_, place.data(), &stored) < 0) {
    return {};
  }
  if (stored == 0 && H5Dget_storage_size(dataset_) == 0) {
    return {};
  }
  // No filter grows its input by nearly this much.
  if (stored == 0 || stored > 2 * chunkBytes_ + 1024) {
    refuseDamaged();
  }
  Buffer bytes(stored);
  std::uint32_t skipped = 0;
  file_->check(H5Dread_chunk(dataset_, H5P_DEFAULT, place.data(), &skipped, bytes.data()));
  for (std::size_t axis = 0; axis < start.size() && !filtersEdges_; ++axis) {
    skipped |= start[axis] + chunk_[axis] > shape_[axis] ? ~0U : 0;
  }
  for (std::size_t index = filters_.size(); index-- > 0 && !bytes.empty();) {
    if ((skipped >> index & 1) != 0) {
      continue;
    }
    if (filters_[index] == H5Z_FILTER_SHUFFLE) {
      bytes = unshuffled(bytes, elementSize_);
    } else if (filters_[index] == H5Z_FILTER_FLETCHER32) {
      bytes.resize(bytes.size() - std::min(bytes.size(), kChecksumBytes));
    } else {
      bytes = decompressed(filters_[index], bytes, chunkBytes_ + kChecksumBytes);
    }
  }
  if (bytes.size() != chunkBytes_) {
    refuseDamaged();
  }
  return bytes;
}

bool Hdf5Chunks::read(const Box& box, std::span<std::byte> out) const {
  if (chunk_.empty()) {
    return false;
  }
  bool isWhole = !out.empty() && std::ranges::count(filters_, H5Z_FILTER_FLETCHER32) == 0;
  forEachUnit(box, chunk_, [&](const Shape& start) {
    const Buffer bytes = filters_.empty() ? unfiltered(start) : unpacked(start);
    isWhole = isWhole && !bytes.empty();
    if (isWhole) {
      copyIntoBox({start, chunk_}, bytes, box, out);
    }
  });
  return isWhole;
}

}  // namespace taper
