#pragma once

#include <string_view>
#include <vector>

#include "datasets/tensor.h"

namespace taper {

/// The path that stands for `syntheticDataset`.
constexpr std::string_view kSyntheticPath = ":synthetic";

/// What to open.
struct Sources {
  /// Files, safetensors indexes, model folders, and folders of any of these.
  std::vector<Path> paths;
  /// How to read untyped codes, and integers of the same width.
  const Format* readAs = nullptr;

  bool operator==(const Sources&) const = default;
};

/// Whether a format's codes stand alone in one or two bytes, as `Sources::readAs` needs.
inline bool canReadAs(const Format& format) {
  return (format.bits == 8 || format.bits == 16) && !format.isBlockFormat();
}

/// The files below a folder whose suffixes say that they hold tensors, in natural order.
std::vector<Path> tensorFilesUnder(const Path& folder, const Job& job);

/// Reads the headers of all the sources. Tensors keep their own names; where two files clash, or
/// a file is in a subfolder, its path goes before them. Throws InputError if a source is missing,
/// truncated or inconsistent, or if there is no tensor at all.
Dataset openDataset(const Sources& sources, const Job& job);

}  // namespace taper
