#include <algorithm>
#include <tuple>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "datasets/io/json_file.h"
#include "datasets/limits.h"
#include "datasets/readers/readers.h"
#include "datasets/readers/safetensors_types.h"

namespace taper {
namespace {

struct Entry {
  std::string name;
  std::string dtype;
  Shape shape;
  IndexRange bytes;
};

bool isSizeList(const nlohmann::json& description, const char* key) {
  return description.contains(key) && description[key].is_array() &&
         std::ranges::all_of(description[key], &nlohmann::json::is_number_unsigned);
}

/// The entries in the order of their data.
std::vector<Entry> entriesOf(const nlohmann::json& header, const Path& path) {
  std::vector<Entry> entries;
  for (const auto& [name, description] : header.items()) {
    if (name == "__metadata__") {
      continue;
    }
    if (!isSizeList(description, "shape") || !isSizeList(description, "data_offsets") ||
        description["data_offsets"].size() != 2 || !description.contains("dtype") ||
        !description["dtype"].is_string()) {
      refuse(path, fmt::format("'{}' lacks a valid dtype, shape or data_offsets", name));
    }
    const auto offsets = description["data_offsets"].get<Shape>();
    entries.push_back({name, description["dtype"].get<std::string>(),
                       description["shape"].get<Shape>(), IndexRange{offsets[0], offsets[1]}});
  }
  std::ranges::stable_sort(
      entries, {}, [](const Entry& entry) { return std::tie(entry.bytes.begin, entry.bytes.end); });
  return entries;
}

/// The format requires the tensors to fill the data exactly.
void checkCoverage(const std::vector<Entry>& entries, std::uint64_t dataSize, const Path& path) {
  std::size_t end = 0;
  for (const Entry& entry : entries) {
    if (entry.bytes.end > dataSize) {
      refuse(path, fmt::format("is truncated: '{}' ends at data byte {}, but there are only {}",
                               entry.name, entry.bytes.end, dataSize));
    }
    if (entry.bytes.begin != end || entry.bytes.end < end) {
      refuse(path, fmt::format("is inconsistent: the data of '{}' overlaps another tensor's or "
                               "leaves a gap",
                               entry.name));
    }
    end = entry.bytes.end;
  }
  if (end != dataSize) {
    refuse(path, fmt::format("is inconsistent: {} bytes follow its last tensor", dataSize - end));
  }
}

std::string noteIn(const nlohmann::json& header, const std::string& name) {
  const auto metadata = header.find("__metadata__");
  if (metadata == header.end()) {
    return {};
  }
  const auto note = metadata->find(std::string(kSafetensorsNotePrefix) + name);
  return note != metadata->end() && note->is_string() ? note->get<std::string>() : "";
}

}  // namespace

Dataset readSafetensors(const File& file) {
  const Path& path = file.path();
  std::uint64_t headerSize = 0;
  file.read(0, std::as_writable_bytes(std::span(&headerSize, 1)));
  const std::uint64_t rest = file.stamp().size - sizeof headerSize;
  if (headerSize > rest) {
    refuse(path, fmt::format("is truncated: its header takes {} bytes, but only {} follow",
                             headerSize, rest));
  }
  if (headerSize > kMostHeaderBytes) {
    refuse(path, fmt::format("has a header of {} bytes; the limit is 100 MB", headerSize));
  }
  const nlohmann::json header = parseJson(file.readText(sizeof headerSize, headerSize), path);
  checkTensorCount(header.size(), path);
  const std::vector<Entry> entries = entriesOf(header, path);
  checkCoverage(entries, rest - headerSize, path);

  Dataset dataset;
  for (const Entry& entry : entries) {
    const auto known = std::ranges::find(safetensorsTypes(), entry.dtype,
                                         [](const auto& type) { return type.first; });
    if (known == safetensorsTypes().end()) {
      dataset.skipped.push_back(
          {entry.name, "has the type " + entry.dtype + ", which is not read"});
      continue;
    }
    const std::size_t needed = checkedByteCount(entry.shape, known->second.size, path, entry.name);
    if (needed != entry.bytes.size()) {
      refuse(path, fmt::format("is inconsistent: '{}' is {} {}, which takes {} bytes, but has {}",
                               entry.name, shapeText(entry.shape), entry.dtype, needed,
                               entry.bytes.size()));
    }
    dataset.tensors.push_back(
        {.name = entry.name,
         .shape = entry.shape,
         .type = known->second,
         .open = bytesInFile(file, sizeof headerSize + headerSize + entry.bytes.begin),
         .file = path,
         .note = noteIn(header, entry.name)});
  }
  return dataset;
}

}  // namespace taper
