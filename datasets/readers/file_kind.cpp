#include "datasets/readers/file_kind.h"

#include <string_view>

#include "datasets/io/hdf5.h"

namespace taper {
namespace {

using namespace std::string_view_literals;

bool opensJsonObject(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  return first != std::string_view::npos && text[first] == '{';
}

/// The signature may follow a user block of 512 bytes or any doubling of that.
bool isHdf5(const File& file) {
  const std::uint64_t size = file.stamp().size;
  for (std::uint64_t offset = 0; offset < size; offset = offset == 0 ? 512 : 2 * offset) {
    if (file.readText(offset, 8) == "\x89HDF\r\n\x1A\n"sv) {
      return true;
    }
  }
  return false;
}

}  // namespace

FileKind kindOf(const File& file) {
  const std::string head = file.readText(0, 64);
  if (head.starts_with("\x93NUMPY")) {
    return FileKind::Npy;
  }
  // Before the others, since the header's length that comes first can spell anything.
  if (head.size() > 8 && head[7] == '\0' && head[6] == '\0' && opensJsonObject(head.substr(8))) {
    return FileKind::Safetensors;
  }
  if (head.starts_with("PK\3\4") || head.starts_with("PK\5\6")) {
    return FileKind::Zip;
  }
  if (isHdf5(file)) {
    return FileKind::Hdf5;
  }
  if (head.starts_with("GGUF")) {
    return FileKind::Gguf;
  }
  if (head.size() > 1 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5) {
    return FileKind::Pickle;
  }
  if (head.starts_with("version https://git-lfs")) {
    return FileKind::LfsPointer;
  }
  return opensJsonObject(head) ? FileKind::Json : FileKind::Unknown;
}

std::optional<std::string> studyVersionOf(const Path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored) ||
      kindOf(File::open(path)) != FileKind::Hdf5) {
    return std::nullopt;
  }
  const Hdf5File file(path);
  return file.textAttribute(file.id(), kStudyAttribute);
}

}  // namespace taper
