#include <array>
#include <atomic>
#include <chrono>
#include <cstring>
#include <mutex>
#include <optional>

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
  std::timed_mutex mutex;
  SourceFile file;
  ZipArchive archive;
};

/// Reads a whole entry, which checks it, and writes the `wanted` bytes to `spool` if there is one.
void readThrough(const SourceFile& file, std::size_t index, IndexRange wanted, Spool* spool,
                 const Job& job) {
  constexpr std::size_t kPiece = 1U << 20;
  static LastArchive last;
  std::unique_lock lock(last.mutex, std::defer_lock);
  while (!lock.try_lock_for(std::chrono::milliseconds(10))) {
    job.check();
  }
  File::reopen(file.path, file.stamp);
  if (!last.archive || last.file.path != file.path || last.file.stamp != file.stamp) {
    last.archive = openZip(file.path, ZIP_RDONLY, file.path);
    last.file = file;
  }

  EntryStream stream(last.archive.get(), index, file.path);
  stream.next(wanted.begin);
  bool complete = true;
  IndexRange{0, wanted.size()}.forEachPiece(kPiece, [&](IndexRange piece) {
    job.check();
    const std::string bytes = stream.next(piece.size());
    complete = complete && bytes.size() == piece.size();
    if (spool != nullptr) {
      spool->write(piece.begin, std::as_bytes(std::span(bytes)));
    }
  });
  if (!stream.next(1).empty() || !complete) {
    refuse(file.path, "is damaged: an entry does not have the size that the directory gives");
  }
}

/// An entry that is not compressed is checked once and then read where it lies, at `start`.
ByteOpener entryBytes(const File& file, std::size_t index, IndexRange wanted,
                      std::optional<std::uint64_t> start) {
  const SourceFile source{file.path(), file.stamp()};
  if (!start) {
    return [=](const Job& job) {
      const auto spool = std::make_shared<Spool>(wanted.size());
      readThrough(source, index, wanted, spool.get(), job);
      return spool;
    };
  }
  return [=, inPlace = bytesInFile(file, *start + wanted.begin),
          checked = std::make_shared<std::atomic_bool>()](const Job& job) {
    if (!*checked) {
      readThrough(source, index, wanted, nullptr, job);
      *checked = true;
    }
    return inPlace(job);
  };
}

/// libzip does not tell where an entry lies. If its local header is at `position`, as it is when
/// entries follow each other, this moves `position` past it, and returns where its bytes start
/// unless they are compressed.
std::optional<std::uint64_t> stepOverEntry(const File& file, const zip_stat_t& entry,
                                           std::uint64_t& position) {
  constexpr std::size_t kHeader = 30;
  const std::string name = entry.name;
  const std::string header = file.readText(position, kHeader + name.size());
  if (header.size() < kHeader || !header.starts_with("PK\3\4") || header.substr(kHeader) != name) {
    return std::nullopt;
  }
  std::array<std::uint16_t, 2> lengths{};
  std::memcpy(lengths.data(), &header[kHeader - sizeof lengths], sizeof lengths);
  const std::uint64_t start = position + kHeader + lengths[0] + lengths[1];
  position = start + entry.comp_size;
  const bool plain = entry.comp_method == ZIP_CM_STORE && lengths[0] == name.size();
  return plain ? std::optional(start) : std::nullopt;
}

}  // namespace

Dataset readNpz(const File& file) {
  const SourceFile source{file.path(), file.stamp()};
  const ZipArchive archive = openZip(source.path, ZIP_RDONLY, source.path);
  Dataset dataset;
  std::uint64_t position = 0;
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    zip_stat_t status;
    if (zip_stat_index(archive.get(), index, 0, &status) != 0) {
      refuse(source.path, fmt::format("is damaged: {}", zip_strerror(archive.get())));
    }
    const std::optional<std::uint64_t> start = stepOverEntry(file, status, position);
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
                         .data =
                             [&](std::uint64_t offset) {
                               return entryBytes(file, index, {offset, status.size}, start);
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
