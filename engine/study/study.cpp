#include "engine/study/study.h"

#include <algorithm>
#include <future>
#include <utility>

#include <fmt/format.h>

#include "datasets/readers/readers.h"
#include "datasets/tensor/sketched_tensor.h"
#include "engine/study/study_file.h"
#include "engine/study/study_json.h"
#include "kernels/base/input_error.h"
#include "kernels/base/parallel.h"
#include "kernels/formats/catalog.h"

namespace taper {
namespace {

void restoreKnowledge(const StudyFile& file, const SavedStudy& saved, const Job& job) {
  const Path& path = saved.document.studyPath;
  for (std::size_t index = 0; index < saved.scans.size(); ++index) {
    job.check();
    const TensorHandle handle = (*saved.document.workspace)[index];
    if (const std::optional<SavedScan>& scan = saved.scans[index]) {
      const auto rows = file.sketch(index);
      handle.adopt(
          {withBins(scan->withoutBins, rows, handle.tensor(), path), scan->narrowed, scan->device});
    }
    for (const Analysis& analysis : saved.results[index]) {
      handle.keep(analysis);
    }
  }
}

SavedStudy describedIn(const StudyFile& file, const Path& path) {
  SavedStudy saved = studyFromJson(file.description(), path);
  saved.document.studyPath = path;
  return saved;
}

Dataset withoutValues(Dataset dataset, const InputError& why) {
  classifyTensors(dataset);
  for (Tensor& tensor : dataset.tensors) {
    tensor.open = [why](const Job&) -> SharedBytes { throw InputError(why); };
  }
  return dataset;
}

bool hasSameFiles(const Dataset& now, const Dataset& then) {
  return std::ranges::equal(now.files, then.files, {}, &SourceFile::stamp, &SourceFile::stamp);
}

bool hasSameTensors(const Dataset& now, const Dataset& then) {
  return std::ranges::equal(now.tensors, then.tensors, [](const Tensor& a, const Tensor& b) {
    return a.name == b.name && a.shape == b.shape && a.type == b.type;
  });
}

/// Studies of version 1 may have a file's whole path before its tensors' names, to tell files of
/// the same name apart. Their recipes refer to the tensors by those longer names.
void takeLongerNames(Dataset& now, const Dataset& then) {
  for (std::size_t index = 0; index < std::min(now.tensors.size(), then.tensors.size()); ++index) {
    std::string& name = now.tensors[index].name;
    if (name.find('/') != std::string::npos && then.tensors[index].name.ends_with("/" + name)) {
      name = then.tensors[index].name;
    }
  }
}

Document openStudy(const Path& path, const Job& job, SourceOpener openSources) {
  const StudyFile file(path);
  SavedStudy saved = describedIn(file, path);
  Document& document = saved.document;
  Dataset dataset;
  bool known = true;
  try {
    dataset = openSources(document.sources, job);
    takeLongerNames(dataset, saved.dataset);
    if (!hasSameFiles(dataset, saved.dataset)) {
      document.warning = "The study's files have changed, so they are scanned again.";
    } else if (!hasSameTensors(dataset, saved.dataset)) {
      document.warning =
          "The study's files are now read as other tensors, so they are scanned again.";
    }
    known = document.warning.empty();
    // The sample is always scanned again, because its last bits depend on the processor.
    known = known && !isSample(document.sources);
  } catch (const InputError& error) {
    dataset = withoutValues(std::move(saved.dataset), error);
    document.warning = std::string(error.what()) + ". Showing what the study has saved.";
  }
  document.workspace = std::make_shared<Workspace>(std::move(dataset));
  if (known) {
    restoreKnowledge(file, saved, job);
  }
  if (const Shard shard = std::exchange(document.shard, {}); shard.count > 1) {
    document.warning =
        fmt::format("This is one of {} parts of a scan; 'taper merge' joins them. {}", shard.count,
                    document.warning);
  }
  return document;
}

/// Writes the description and the sketches. The HDF5 library works on one thread, so another one
/// meanwhile describes the next batch of tensors and fetches their sketches.
void writeKnowledge(const Hdf5File& file, const Document& document, const Path& path,
                    const Job& job) {
  using Batch = std::vector<std::pair<std::size_t, std::vector<BinRow>>>;
  constexpr std::size_t kRowsInBatch = std::size_t{1} << 17;
  Workspace& workspace = *document.workspace;
  StudyJsonWriter description(document, path);
  const SketchWriter sketches(file);

  std::size_t next = 0;
  const auto prepareBatch = [&] {
    Batch batch;
    for (std::size_t rows = 0; rows < kRowsInBatch && next < workspace.size(); ++next) {
      job.check();
      const TensorHandle handle = workspace[next];
      const std::shared_ptr<const Scan> scan = handle.isScanned() ? handle.scan({}) : nullptr;
      description.add(handle, scan.get());
      if (scan) {
        rows += batch.emplace_back(next, rowsOf(scan->sketch())).second.size();
      }
    }
    return batch;
  };
  const std::launch launch = threadCount() > 1 ? std::launch::async : std::launch::deferred;
  for (Batch batch = prepareBatch(); !batch.empty();) {
    std::future<Batch> following = std::async(launch, prepareBatch);
    for (const auto& [tensor, rows] : batch) {
      sketches.write(tensor, rows);
    }
    batch = following.get();
  }
  writeDescription(file, std::move(description).finish());
}

}  // namespace

Study Study::initial() {
  Study study;
  for (const Format* format : mainFormats()) {
    study.rivals.push_back({.format = format});
  }
  return study;
}

std::vector<Recipe> Study::recipesFor(const Dataset& dataset) const {
  std::vector<Recipe> recipes{recipe};
  for (const Settings& rival : rivals) {
    const Recipe other = recipe.with(rival);
    if (std::ranges::any_of(dataset.tensors, [&](const Tensor& tensor) {
          return other.quantizationFor(tensor) != recipe.quantizationFor(tensor);
        })) {
      recipes.push_back(other);
    }
  }
  return recipes;
}

Document openDocument(const Sources& sources, const Job& job, SourceOpener openSources) {
  const Path& first = sources.paths.at(0);
  const bool isStudy = sources.paths.size() == 1 && studyVersionOf(first);
  Document document =
      isStudy ? openStudy(first, job, openSources)
              : Document{sources, std::make_shared<Workspace>(openSources(sources, job))};
  if (document.warning.empty()) {
    document.warning = fmt::to_string(fmt::join(document.workspace->dataset().assumptions, " "));
  }
  return document;
}

std::vector<Path> inputsOf(const Document& document) {
  std::vector<Path> paths = pathsOf(document.workspace->dataset());
  paths.insert(paths.end(), document.sources.paths.begin(), document.sources.paths.end());
  return paths;
}

Document openSavedStudy(const Path& path, const Job& job) {
  const StudyFile file(path);
  SavedStudy saved = describedIn(file, path);
  const InputError why(path.string() + ": has sketches, and not the values");
  saved.document.workspace =
      std::make_shared<Workspace>(withoutValues(std::move(saved.dataset), why));
  restoreKnowledge(file, saved, job);
  return saved.document;
}

void checkStudy(const Path& path) {
  const StudyFile file(path);
  file.log();
  if (file.hasTensors()) {
    describedIn(file, path);
  }
}

RunLog saveStudy(const Document& document, const Path& path, const Job& job,
                 const std::function<void(RunLog&)>& change) {
  return updateStudy(path, change, job,
                     [&](const Hdf5File& file) { writeKnowledge(file, document, path, job); });
}

}  // namespace taper
