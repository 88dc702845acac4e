#include "datasets/open_dataset.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>

#include <fmt/core.h>

#include "datasets/interpret.h"
#include "datasets/model_folder.h"
#include "datasets/natural_order.h"
#include "datasets/readers/file_kind.h"
#include "datasets/readers/readers.h"
#include "datasets/synthetic.h"
#include "kernels/input_error.h"

namespace taper {
namespace {

namespace fs = std::filesystem;

/// Tensors from one source, and the label that sets their names apart if they clash.
struct Part {
  std::string label;
  Dataset dataset;
};

void prefixNames(Dataset& dataset, const std::string& prefix) {
  for (Tensor& tensor : dataset.tensors) {
    tensor.name.insert(0, prefix);
  }
  for (Skipped& skipped : dataset.skipped) {
    skipped.name.insert(0, prefix);
  }
}

void append(Dataset& whole, Dataset& part) {
  std::ranges::move(part.tensors, std::back_inserter(whole.tensors));
  std::ranges::move(part.skipped, std::back_inserter(whole.skipped));
  std::ranges::move(part.files, std::back_inserter(whole.files));
}

Dataset merge(std::vector<Part> parts) {
  std::map<std::string, int> uses;
  for (const Part& part : parts) {
    for (const Tensor& tensor : part.dataset.tensors) {
      ++uses[tensor.name];
    }
  }
  Dataset whole;
  for (Part& part : parts) {
    const auto clashes = [&uses](const Tensor& tensor) { return uses[tensor.name] > 1; };
    if (parts.size() > 1 && std::ranges::any_of(part.dataset.tensors, clashes)) {
      prefixNames(part.dataset, part.label + "/");
    }
    append(whole, part.dataset);
  }
  return whole;
}

Dataset readByKind(const File& file, FileKind kind) {
  switch (kind) {
    case FileKind::Safetensors:
      return readSafetensors(file);
    case FileKind::Npy:
      return readNpy(file);
    case FileKind::Zip:
      return readNpz(file);
    case FileKind::Hdf5:
      return readHdf5(file);
    case FileKind::Gguf:
      refuse(file.path(), "is a GGUF file, which is not read; use the model's safetensors");
    case FileKind::Pickle:
      refuse(file.path(), "is a pickle, which is not read; save it as safetensors or .npz");
    case FileKind::LfsPointer:
      refuse(file.path(), kLfsPointerCause);
    default:
      refuse(file.path(), file.stamp().size == 0
                              ? "is empty: it has no bytes"
                              : "is not a safetensors, .npy, .npz or HDF5 file, or is damaged");
  }
}

Dataset openFile(const Path& path, const Format* readAs) {
  const File file = File::open(path);
  Dataset dataset = readByKind(file, kindOf(file));
  dataset.files = {{path, file.stamp()}};
  interpret(dataset, readAs, configText(path.parent_path(), "model_type"));
  return dataset;
}

Dataset openShards(const ShardIndex& index, const Format* readAs) {
  Dataset whole{.files = {{index.path, File::open(index.path).stamp()}}};
  for (const auto& [path, names] : index.shards) {
    Dataset shard = openFile(path, readAs);
    checkShard(index, path, shard);
    append(whole, shard);
  }
  return whole;
}

void listInto(std::vector<Path>& files, const Path& folder, bool recursive, const Job& job) {
  std::error_code error;
  fs::directory_iterator entry(folder, error);
  for (; !error && entry != fs::directory_iterator(); entry.increment(error)) {
    job.check();
    std::error_code unreadable;
    if (entry->path().filename().string().starts_with('.')) {
      continue;
    }
    if (!entry->is_directory(unreadable)) {
      files.push_back(entry->path());
    } else if (recursive && !entry->is_symlink(unreadable)) {
      listInto(files, entry->path(), true, job);
    }
  }
  // A running job may just have removed an old step.
  if (error && error != std::errc::no_such_file_or_directory) {
    refuse(folder, "cannot be listed: " + error.message());
  }
}

/// The files below a folder that are not hidden, in natural order.
std::vector<Path> filesUnder(const Path& folder, bool recursive, const Job& job) {
  std::vector<Path> files;
  listInto(files, folder, recursive, job);
  std::ranges::sort(files, naturalLess, [](const Path& path) { return path.native(); });
  return files;
}

bool hasTensorSuffix(const Path& path) {
  static const std::set<std::string> kSuffixes{".safetensors", ".npy", ".npz", ".h5", ".hdf5"};
  return kSuffixes.contains(suffixOf(path));
}

/// Whether a file in a folder is meant to hold tensors, so that failing to read it is news.
bool looksLikeTensors(const Path& path) {
  if (hasTensorSuffix(path)) {
    return true;
  }
  std::error_code ignored;
  const FileKind kind =
      fs::is_regular_file(path, ignored) ? kindOf(File::open(path)) : FileKind::Unknown;
  return kind != FileKind::Unknown && kind != FileKind::Json;
}

Dataset openFolder(const Path& folder, const Format* readAs, const Job& job) {
  std::vector<Path> files = filesUnder(folder, false, job);
  if (const std::optional<ShardIndex> index = findShardIndex(files)) {
    return openShards(*index, readAs);
  }
  // A model's folder often has the same weights again in other forms.
  const std::vector<Path> weights = modelWeightsAmong(files);
  files = weights.empty() ? filesUnder(folder, true, job) : weights;

  std::vector<Part> parts;
  for (const Path& path : files) {
    job.check();
    const Path relative = path.lexically_relative(folder);
    try {
      if (looksLikeTensors(path) && !studyVersionOf(path)) {
        parts.push_back({path.filename(), openFile(path, readAs)});
        if (relative.has_parent_path()) {
          prefixNames(parts.back().dataset, relative.parent_path().string() + "/");
        }
      }
    } catch (const InputError& error) {
      if (!weights.empty()) {
        throw;
      }
      parts.push_back({.dataset = {.skipped = {{relative, error.what()}}}});
    }
  }
  return merge(std::move(parts));
}

Dataset openPath(const Path& path, const Format* readAs, const Job& job) {
  std::error_code missing;
  if (fs::is_directory(path, missing)) {
    return openFolder(path, readAs, job);
  }
  if (studyVersionOf(path)) {
    refuse(path, "is a study; open it on its own");
  }
  if (const std::optional<ShardIndex> index = readShardIndex(path)) {
    return openShards(*index, readAs);
  }
  return openFile(path, readAs);
}

/// A name for charts. Most checkpoints are called model.safetensors, so those get their folder's.
std::string titleOf(const Path& path) {
  Path full = fs::absolute(path).lexically_normal();
  if (!full.has_filename()) {
    full = full.parent_path();
  }
  const bool generic = full.filename().string().starts_with("model.");
  return generic ? full.parent_path().filename() / full.filename() : full.filename();
}

void skipRepeatedNames(Dataset& dataset) {
  std::set<std::string> seen;
  std::erase_if(dataset.tensors, [&](const Tensor& tensor) {
    const bool repeated = !seen.insert(tensor.name).second;
    if (repeated) {
      dataset.skipped.push_back({tensor.name, "has the same name as an earlier tensor"});
    }
    return repeated;
  });
}

[[noreturn]] void refuseAsEmpty(const Path& path, const std::vector<Skipped>& skipped) {
  if (skipped.empty()) {
    refuse(path, "holds no tensors in safetensors, .npy, .npz or HDF5 form");
  }
  const std::string more =
      skipped.size() > 1 ? fmt::format(" (and {} more entries)", skipped.size() - 1) : "";
  refuse(path, fmt::format("no readable tensor. {}{}", skipped.front().text(), more));
}

}  // namespace

std::vector<Path> tensorFilesUnder(const Path& folder, const Job& job) {
  std::vector<Path> files = filesUnder(folder, true, job);
  std::erase_if(files, [](const Path& path) { return !hasTensorSuffix(path); });
  return files;
}

Dataset openDataset(const Sources& sources, const Job& job) {
  if (sources.paths == std::vector<Path>{kSyntheticPath}) {
    return syntheticDataset();
  }
  std::vector<Part> parts;
  for (const Path& path : sources.paths) {
    Dataset part = openPath(path, sources.readAs, job);
    const Path full = fs::absolute(path).lexically_normal();
    const bool namesakes = std::ranges::count(sources.paths, path.filename(), &Path::filename) > 1;
    parts.push_back({namesakes ? full.relative_path().string() : titleOf(path), std::move(part)});
  }
  Dataset dataset = merge(std::move(parts));
  skipRepeatedNames(dataset);
  if (dataset.tensors.empty()) {
    refuseAsEmpty(sources.paths.at(0), dataset.skipped);
  }
  dataset.title = titleOf(sources.paths.at(0));
  if (sources.paths.size() > 1) {
    dataset.title += fmt::format(" and {} more", sources.paths.size() - 1);
  }
  return dataset;
}

}  // namespace taper
