#include "datasets/model_folder.h"

#include <algorithm>
#include <set>

#include <nlohmann/json.hpp>

#include "datasets/io/json_file.h"
#include "datasets/readers/file_kind.h"
#include "kernels/input_error.h"

namespace taper {
namespace {

bool isSafetensors(const Path& path) {
  std::error_code ignored;
  return suffixOf(path) == ".safetensors" || (std::filesystem::is_regular_file(path, ignored) &&
                                              kindOf(File::open(path)) == FileKind::Safetensors);
}

}  // namespace

std::optional<ShardIndex> readShardIndex(const Path& path) {
  if (kindOf(File::open(path)) != FileKind::Json) {
    return std::nullopt;
  }
  const nlohmann::json json = readJsonFile(path);
  if (!json.contains("weight_map") || !json["weight_map"].is_object()) {
    return std::nullopt;
  }
  ShardIndex index{.path = path};
  for (const auto& [name, file] : json["weight_map"].items()) {
    if (!file.is_string()) {
      refuse(path, "gives no file name for '" + name + "'");
    }
    index.shards[path.parent_path() / file.get<std::string>()].push_back(name);
  }
  return index;
}

std::optional<ShardIndex> findShardIndex(const std::vector<Path>& files) {
  for (const Path& path : files) {
    if (suffixOf(path.stem()) != ".index" || suffixOf(path) != ".json") {
      continue;
    }
    std::optional<ShardIndex> index = readShardIndex(path);
    if (index && !index->shards.empty() && isSafetensors(index->shards.begin()->first)) {
      return index;
    }
  }
  return std::nullopt;
}

void checkShard(const ShardIndex& index, const Path& path, const Dataset& shard) {
  std::set<std::string> present;
  for (const Tensor& tensor : shard.tensors) {
    present.insert(tensor.name);
  }
  for (const Skipped& skipped : shard.skipped) {
    present.insert(skipped.name);
  }
  for (const std::string& name : index.shards.at(path)) {
    if (!present.contains(name)) {
      refuse(path, "lacks '" + name + "', which " + index.path.filename().string() + " puts there");
    }
  }
}

std::vector<Path> modelWeightsAmong(const std::vector<Path>& files) {
  std::vector<Path> weights;
  if (std::ranges::count(files, "config.json", &Path::filename) > 0) {
    std::ranges::copy_if(files, std::back_inserter(weights), isSafetensors);
  }
  return weights;
}

std::string configText(const Path& folder, const char* key) {
  try {
    const nlohmann::json config = readJsonFile(folder / "config.json");
    const auto entry = config.find(key);
    return entry != config.end() && entry->is_string() ? entry->get<std::string>() : "";
  } catch (const InputError&) {
    return {};  // It only refines a guess, which is shown and can be changed.
  }
}

}  // namespace taper
