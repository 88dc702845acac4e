#pragma once

// The files of a Hugging Face model folder that are not tensors themselves.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "datasets/tensor.h"

namespace taper {

/// A model.safetensors.index.json.
struct ShardIndex {
  Path path;
  std::map<Path, std::vector<std::string>> shards;  ///< Each file, with its tensors' names.
};

/// Nothing if the file is not an index.
std::optional<ShardIndex> readShardIndex(const Path& path);
/// The index of safetensors shards among a folder's files.
std::optional<ShardIndex> findShardIndex(const std::vector<Path>& files);
/// Throws InputError if a shard lacks a tensor that the index places in it.
void checkShard(const ShardIndex& index, const Path& path, const Dataset& shard);

/// The safetensors among a folder's files if config.json is one of them; else nothing.
std::vector<Path> modelWeightsAmong(const std::vector<Path>& files);

/// The text of a key in a folder's config.json; empty if there is none to be read.
std::string configText(const Path& folder, const char* key);

}  // namespace taper
