#include "engine/study/sharded_scan.h"

#include <algorithm>
#include <map>
#include <queue>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "datasets/io/fingerprint.h"
#include "datasets/io/json_file.h"
#include "engine/recipe/recipe_file.h"
#include "kernels/base/input_error.h"

namespace taper {
namespace {

constexpr std::size_t kMostShards = 100'000;

bool isOfSameScan(const Document& one, const Document& other) {
  const auto tensorOf = [](const Tensor& tensor) {
    return std::tie(tensor.name, tensor.shape, tensor.type);
  };
  return one.shard.fingerprint == other.shard.fingerprint && one.shard.count == other.shard.count &&
         std::ranges::equal(one.workspace->dataset().tensors, other.workspace->dataset().tensors,
                            {}, tensorOf, tensorOf);
}

void takeOver(const Document& part, Workspace& whole, const Job& job) {
  for (std::size_t index = 0; index < whole.size(); ++index) {
    const TensorHandle own = (*part.workspace)[index];
    if (own.isScanned()) {
      whole[index].adopt(*own.scan(job));
    }
    for (const Analysis& analysis : own.kept()) {
      whole[index].keep(analysis);
    }
  }
}

}  // namespace

Shard Shard::parse(std::string_view text) {
  const std::size_t slash = text.find('/');
  const auto index = parseNumber<std::size_t>(text.substr(0, slash));
  const auto count = parseNumber<std::size_t>(text.substr(slash + 1));
  if (slash == std::string_view::npos || !index || !count || *count == 0 || *index > *count ||
      *count > kMostShards) {
    throw InputError(
        fmt::format("'{}' is no shard: give I/N, with I from 0 to N - 1, or from 1 to N", text));
  }
  return {*index % *count, *count};
}

std::vector<std::size_t> tensorsOfShard(const Dataset& dataset, const Shard& shard) {
  std::vector<std::size_t> all = selectTensors(dataset, {});
  const auto workOf = [&](std::size_t index) { return dataset.tensors[index].count() + 1; };
  std::ranges::stable_sort(all, std::greater(), workOf);
  using Load = std::pair<std::size_t, std::size_t>;
  std::priority_queue<Load, std::vector<Load>, std::greater<>> loads;
  for (std::size_t index = 0; index < shard.count; ++index) {
    loads.emplace(0, index);
  }
  std::vector<std::size_t> own;
  for (const std::size_t tensor : all) {
    const auto [load, lightest] = loads.top();
    loads.pop();
    loads.emplace(load + workOf(tensor), lightest);
    if (lightest == shard.index) {
      own.push_back(tensor);
    }
  }
  std::ranges::sort(own);
  return own;
}

std::uint64_t scanFingerprint(const Document& document, const std::vector<Recipe>& recipes,
                              const Job& job) {
  Fingerprint hash;
  for (const Recipe& recipe : recipes) {
    hash.add(jsonText(recipeToJson(recipe)));
  }
  const ReadOptions& reading = document.sources.reading;
  hash.add(reading.codes != nullptr ? reading.codes->name : "");
  hash.add(reading.raw ? reading.raw->text() : "");
  hash.add(reading.asStored ? "stored" : "");
  constexpr std::uint64_t kSamples = 64;
  constexpr std::uint64_t kSampleBytes = 1024;
  for (const SourceFile& source : document.workspace->dataset().files) {
    job.check();
    const File file = File::reopen(source.path, source.stamp);
    const std::uint64_t spacing = std::max(kSampleBytes, source.stamp.size / kSamples);
    for (std::uint64_t offset = 0; offset < source.stamp.size; offset += spacing) {
      hash.add(file.readText(offset, kSampleBytes));
    }
  }
  return hash.value;
}

std::vector<Skipped> survey(const Document& document, const std::vector<Recipe>& recipes,
                            const Job& job) {
  Workspace& workspace = *document.workspace;
  const std::vector<std::size_t> tensors = tensorsOfShard(workspace.dataset(), document.shard);
  std::vector<Skipped> failed(tensors.size());
  const double share = 1.0 / static_cast<double>(recipes.size() + 1);
  forEachInParallel(workspace.dataset(), tensors, job, [&](std::size_t position, const Job& step) {
    const TensorHandle handle = workspace[tensors[position]];
    try {
      // Holding the scan saves the analyses from reading it back, if it goes to disk.
      const std::shared_ptr<const Scan> scan = handle.scan(step.part(0, share));
      double done = 0;
      for (const Recipe& recipe : recipes) {
        done += share;
        handle.keep(analyze(handle, recipe.quantizationFor(handle.tensor()), Effort::Exact,
                            step.part(done, done + share)));
      }
    } catch (const InputError& error) {
      failed[position] = {handle.tensor().name, error.what()};
    }
  });
  std::erase_if(failed, [](const Skipped& own) { return own.reason.empty(); });
  return failed;
}

Document mergeShards(const std::vector<Path>& parts, const Job& job) {
  Document whole = openSavedStudy(parts.at(0), job);
  std::map<std::size_t, Path> seen{{whole.shard.index, parts[0]}};
  for (const Path& path : std::span(parts).subspan(1)) {
    const Document part = openSavedStudy(path, job);
    if (!isOfSameScan(whole, part)) {
      refuse(path,
             fmt::format("is not a part of the same scan as {}: its files, its recipes or its "
                         "number of shards differ",
                         parts[0].string()));
    }
    if (const auto [earlier, isNew] = seen.emplace(part.shard.index, path); !isNew) {
      refuse(path, "is the same shard as " + earlier->second.string());
    }
    takeOver(part, *whole.workspace, job);
    job.report(static_cast<double>(seen.size()) / static_cast<double>(parts.size()));
  }
  for (std::size_t index = 0; index < whole.shard.count; ++index) {
    if (!seen.contains(index)) {
      refuse(parts[0],
             fmt::format(
                 "is one of {} parts, and shard {} is not among those given", whole.shard.count,
                 index == 0 ? fmt::format("0 (or {})", whole.shard.count) : std::to_string(index)));
    }
  }
  whole.shard = {};
  return whole;
}

}  // namespace taper
