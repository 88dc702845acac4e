#pragma once

#include "datasets/io/box_copy.h"
#include "datasets/io/hdf5.h"

namespace taper {

/// Unpacks the chunks of a dataset under the usual filters: gzip, LZF, shuffle and checksums. The
/// library never checks that a chunk has the size it should, and reads on past the end of a short
/// one.
class Hdf5Chunks {
public:
  /// The file and the dataset must outlive it, and have no chunk cache. `name` is for errors.
  Hdf5Chunks(const Hdf5File& file, hid_t dataset, Path path, std::string name);

  /// Puts a box of whole chunks into `out` as they are stored, or with `out` empty only checks
  /// them. False if that is left to the library: for other filters and layouts, for checksums, and
  /// for chunks that were never written. Throws InputError for a damaged chunk.
  bool read(const Box& box, std::span<std::byte> out) const;

private:
  using Buffer = std::vector<std::byte>;

  /// Not through H5Dread_chunk, which writes as many bytes as the file claims.
  Buffer unfiltered(const Shape& start) const;
  /// Empty if it was never written.
  Buffer unpacked(const Shape& start) const;
  [[noreturn]] void refuseDamaged() const;

  const Hdf5File* file_;
  hid_t dataset_;
  Path path_;
  std::string name_;
  Shape shape_;
  Shape chunk_;  ///< Empty if all is left to the library.
  std::size_t elementSize_ = 0;
  std::size_t chunkBytes_ = 0;
  std::vector<H5Z_filter_t> filters_;
  bool filtersEdges_ = true;
};

}  // namespace taper
