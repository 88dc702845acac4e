#include <mutex>

#include <fmt/core.h>

#include "datasets/io/spool.h"
#include "datasets/io/zip.h"
#include "datasets/readers/npy_array.h"
#include "datasets/readers/readers.h"
#include "kernels/input_error.h"

namespace taper {
namespace {

/// Reads one entry from its start. libzip checks the CRC on reaching its end.
class EntryStream {
public:
  EntryStream(zip_t* archive, std::size_t index, Path path)
      : entry_(zip_fopen_index(archive, index, 0), zip_fclose), path_(std::move(path)) {
    if (!entry_) {
      refuse(path_, fmt::format("cannot be unpacked: {}", zip_strerror(archive)));
    }
  }

  /// Up to `count` bytes: fewer where the entry ends.
  std::string next(std::size_t count) {
    std::string bytes(count, '\0');
    const zip_int64_t got = zip_fread(entry_.get(), bytes.data(), count);
    if (got < 0) {
      refuse(path_, fmt::format("is damaged: {}", zip_file_strerror(entry_.get())));
    }
    bytes.resize(got);
    return bytes;
  }

private:
  std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> entry_;
  Path path_;
};

/// The archive that was opened last. Opening one reads its whole directory, which is too slow to
/// do for each entry, while keeping them all open would use up the descriptors on a large folder.
struct LastArchive {
  std::mutex mutex;
  SourceFile file;
  ZipArchive archive;
};

SharedBytes unpack(const SourceFile& file, std::size_t index, IndexRange wanted, const Job& job) {
  constexpr std::size_t kPiece = 1U << 20;
  static LastArchive last;
  const std::scoped_lock lock(last.mutex);
  File::reopen(file.path, file.stamp);
  if (!last.archive || last.file.path != file.path || last.file.stamp != file.stamp) {
    last.archive = openZip(file.path, ZIP_RDONLY, file.path);
    last.file = file;
  }

  const auto spool = std::make_shared<Spool>(wanted.size());
  EntryStream stream(last.archive.get(), index, file.path);
  stream.next(wanted.begin);
  bool complete = true;
  IndexRange{0, wanted.size()}.forEachPiece(kPiece, [&](IndexRange piece) {
    job.check();
    const std::string bytes = stream.next(piece.size());
    complete = complete && bytes.size() == piece.size();
    spool->write(piece.begin, std::as_bytes(std::span(bytes)));
  });
  if (!stream.next(1).empty() || !complete) {
    refuse(file.path, "is damaged: an entry does not have the size that the directory gives");
  }
  return spool;
}

}  // namespace

Dataset readNpz(const File& file) {
  const SourceFile source{file.path(), file.stamp()};
  const ZipArchive archive = openZip(source.path, ZIP_RDONLY, source.path);
  Dataset dataset;
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    zip_stat_t status;
    if (zip_stat_index(archive.get(), index, 0, &status) != 0) {
      refuse(source.path, fmt::format("is damaged: {}", zip_strerror(archive.get())));
    }
    std::string name = status.name;
    if (name.ends_with("data.pkl")) {
      refuse(source.path, "is a PyTorch pickle, which is not read; save it as safetensors");
    }
    if (name.ends_with('/')) {
      continue;
    }
    if (suffixOf(name) == ".npy") {
      name.resize(name.size() - 4);
    }
    const char* comment = zip_file_get_comment(archive.get(), index, nullptr, 0);
    const std::string note = comment != nullptr ? comment : "";
    const NpyArray array{.file = source.path,
                         .name = name,
                         .size = status.size,
                         .head =
                             [&](std::size_t count) {
                               return EntryStream(archive.get(), index, source.path).next(count);
                             },
                         .data = [&](std::uint64_t offset) -> ByteOpener {
                           return [source, index,
                                   wanted = IndexRange{offset, status.size}](const Job& job) {
                             return unpack(source, index, wanted, job);
                           };
                         },
                         .note = note.starts_with("{\"version\"") ? note : ""};
    try {
      if (array.head(6) == "\x93NUMPY") {
        addNpyArray(array, dataset);
      } else {
        dataset.skipped.push_back({name, "is not a NumPy array"});
      }
    } catch (const InputError& error) {
      dataset.skipped.push_back({name, error.what()});
    }
  }
  return dataset;
}

}  // namespace taper
